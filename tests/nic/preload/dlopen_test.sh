#!/bin/bash
# Every way to open libibverbs gives Verbena, and other libraries are found as before.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

mkdir lib
system=$(realpath "$(pkg-config --variable=libdir libibverbs)/libibverbs.so.1")
cp "$system" lib/libibverbs.so
echo 'int plugin;' | cc -x c -shared -o lib/libplugin.so -
for tags in disable enable; do
  # shellcheck disable=SC2016
  cc -D_GNU_SOURCE "$SOURCE/tests/nic/preload/opener.c" -o "$tags" -Wl,-rpath,'$ORIGIN/lib',--$tags-new-dtags
done
chmod -R a+rX .

for name in libibverbs.so libibverbs.so.1 "$PWD/lib/libibverbs.so" "$system"; do
  [[ $(run ./disable "$name") == verbena0 ]] || fail "opening $name from a program with DT_RPATH"
done
# A sanitizer's own dlopen hides the caller.
if [[ ${AS_USER[*]} != *LD_PRELOAD* ]]; then
  # shellcheck disable=SC2016
  for name in libplugin.so '$ORIGIN/lib/libplugin.so'; do
    [[ $(run ./enable "$name") == 'no device' ]] || fail "opening $name from a program with DT_RUNPATH"
  done
fi
