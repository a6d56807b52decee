#!/bin/bash
# The library that we ship exports what exports.txt lists, and all that the installed rdma-core does.
set -euo pipefail
export LC_ALL=C

ours=$VERBENA_BUILD/lib/verbena/libibverbs.so.1
theirs=$(pkg-config --variable=libdir libibverbs)/libibverbs.so.1
libc=$(ldd "$ours" | awk '$1 == "libc.so.6" {print $3}')

exported() { nm -D --defined-only "$1" | awk '$2 != "A" && $3 !~ /^__odr_asan/ {print $3}' | sort -u; }
names() { exported "$1" | sed 's/@.*//' | sort -u; }
must_be_empty() { [[ -z $2 ]] || { printf 'FAIL: %s:\n%s\n' "$1" "$2"; exit 1; }; }

# glibc's versions differ between processors. The providers' calls are generated from a list of their own.
pinned() { exported "$ours" | sed 's/@GLIBC.*//' | grep -Ev '^(ibv_cmd_|verbs_register_driver_)' | sort -u; }
must_be_empty "the exports (>) differ from exports.txt (<)" "$(diff <(sort "$(dirname "$0")/exports.txt") <(pinned))"

(($(exported "$theirs" | grep -c @@) > 100))
must_be_empty "these symbols of the installed libibverbs are missing" \
  "$(comm -23 <(exported "$theirs" | grep @@ | sed -E 's/@@IBVERBS_PRIVATE.*|^(ibv_wr_opcode_str)@.*/\1/' | sort) <(exported "$ours"))"
for version in 1.{0,1} 1.{5..18} PRIVATE_{34,57,59,64,65}; do
  readelf -V "$ours" | grep "Name: IBVERBS_$version$" >/dev/null || must_be_empty "a version is missing" "$version"
done

# A program built for large files calls open64 for open, and so on.
twins=$(names "$libc" | grep 64 | while read -r twin; do echo "${twin/64/} $twin"; done | sort)
must_be_empty "libc has these twins of calls that are interposed" \
  "$(join <(names "$ours") - <<<"$twins" | cut -d ' ' -f 2 | sort | comm -23 - <(names "$ours"))"

must_be_empty "the library leaves symbols undefined" "$(ldd -r "$ours" | grep undefined)"
readelf -d "$ours" | grep -F 'Library soname: [libibverbs.so.1]' >/dev/null
