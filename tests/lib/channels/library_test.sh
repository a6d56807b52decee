#!/bin/bash
# The library's own tests on both links, and the manual's example.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

TIME_LIMIT=140 # ThreadSanitizer needs it on a busy machine.
for link in shm udp; do
  OPTIONS=(--link "$link")
  run "$BUILD/tests/test_endpoint" --gtest_brief=1
done

# shellcheck disable=SC2016
diff "$SOURCE/examples/echo.cpp" <(sed -n '/^\/\/ `echo` serves/,/^```/p' "$SOURCE/docs/guides/channels.md" | sed '$d') ||
  fail "the manual does not show examples/echo.cpp as it is"
OPTIONS=()
start server "$BUILD/examples/example_echo"
await_output server listening
for text in hello again; do
  [[ $(run "$BUILD/examples/example_echo" 127.0.0.1 $text) == "$text" ]] || fail "no echo of '$text'"
done
