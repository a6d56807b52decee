#!/bin/bash
# The library exports what the system's libibverbs does, under the same versions, and nothing of its own.
set -euo pipefail

ours=$VERBENA_BUILD/lib/verbena/libibverbs.so.1
theirs=$(pkg-config --variable=libdir libibverbs)/libibverbs.so.1
libc=$(ldd "$ours" | awk '$1 == "libc.so.6" {print $3}')

exported() { nm -D --defined-only "$1" | awk '$2 != "A" && $3 !~ /^__odr_asan/ {print $3}' | sort -u; }
must_be_empty() { [[ -z $2 ]] || { printf 'FAIL: %s:\n%s\n' "$1" "$2"; exit 1; }; }

(($(exported "$theirs" | grep -c @@) > 100))
must_be_empty "the versioned symbols differ" "$(diff <(exported "$theirs" | grep @@) <(exported "$ours" | grep @))"
must_be_empty "these are neither verbs nor stand in for libc's" \
  "$(comm -23 <(exported "$ours" | grep -v @) <(exported "$libc" | sed 's/@.*//' | sort -u))"
must_be_empty "the library leaves symbols undefined" "$(ldd -r "$ours" | grep undefined)"
readelf -d "$ours" | grep -F 'Library soname: [libibverbs.so.1]' >/dev/null
