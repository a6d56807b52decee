#!/bin/bash
# What we ship needs no library but glibc's, the compiler's runtime, and those that the archive carries.
set -euo pipefail

for file in bin/verbena lib/verbena/libibverbs.so.1; do
  needed=$(readelf -d "$VERBENA_BUILD/$file" | grep -oP 'NEEDED.*\[\K[^]]*')
  [[ $needed == *libc.so.6* ]]
  if grep -Ev '^(ld-linux.*|lib(c|m|gcc_s|isal|rdmacm|ibverbs))\.so' <<<"$needed"; then
    echo "FAILED: $file needs those, which the archive lacks" && exit 1
  fi
done

# Releases are built on Debian 12. The headers of a later glibc bring in calls of their own.
if [[ $(getconf GNU_LIBC_VERSION) == 'glibc 2.36' ]] &&
  objdump -T "$VERBENA_BUILD"/{bin/verbena,lib/libverbena.so,lib/verbena/libibverbs.so.1} | grep -E 'GLIBC_2\.3[56]'; then
  echo 'FAILED: glibc 2.34 lacks those' && exit 1
fi
