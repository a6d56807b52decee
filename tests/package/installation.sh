#!/bin/bash
# Uses the installation whose prefix is $VERBENA_BUILD, as a new user would.
# shellcheck source=../support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
prefix=$BUILD

[[ -z $(find "$prefix" -name 'libibverbs*' -not -path "$prefix/lib/verbena/*") ]] ||
  fail "a libibverbs is installed where it could hide the system's"
[[ -z $(find "$prefix" -lname '/*') ]] || fail 'a link leads out of the installation'

start maps cat /proc/self/maps
finish maps
expect_output maps "$prefix/lib/verbena/libibverbs"
pair 18515 ibv_rc_pingpong -g 0 -c -n 100
expect_output client '100 iters'

launch simulation unprivileged "$VERBENA" sim incast --set topology.hosts=3 --out simulated
finish simulation
[[ -s simulated/report.html ]] || fail 'the simulation wrote no report'

zgrep -q -- 'link' "$prefix/share/man/man1/verbena-run.1.gz" || fail 'the man page of run lacks its options'
completions=$(bash -c 'source "$0"; COMP_WORDS=(verbena run --link u) COMP_CWORD=3; _verbena; echo "${COMPREPLY[*]}"' \
  "$prefix/share/bash-completion/completions/verbena")
[[ $completions == udp ]] || fail "completion offers '$completions' for --link u"

consumer=$SOURCE/tests/package/consumer
{
  cmake -S "$consumer" -B outside -G Ninja -DCMAKE_PREFIX_PATH="$prefix" && cmake --build outside &&
    ctest --test-dir outside --output-on-failure --no-tests=error --timeout "$TIME_LIMIT"
} >cmake.log 2>&1 || fail 'the outside CMake project'

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs verbena)
c++ -std=c++20 "$consumer/main.cpp" "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o linked
chmod 755 linked
run ./linked
manual=$prefix/share/doc/verbena
{ cmake -S "$manual/examples" -B examples -G Ninja -DCMAKE_PREFIX_PATH="$prefix" && cmake --build examples; } \
  >examples.log 2>&1 || fail 'the installed examples do not build'
start echo examples/example_echo
await_output echo listening
[[ $(run examples/example_echo 127.0.0.1 hello) == hello ]] || fail 'the example does not echo'
start usage examples/example_echo 127.0.0.1
finish usage 1
expect_output usage '^usage: '
stop echo

python3 "$SOURCE/tests/docs/links.py" "$manual" || fail 'the installed manual has broken links'
echo 'The installation runs a pingpong and a simulation, and outside programs link its library.'
