#!/bin/bash
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

run "$BUILD/tests/newer_verbs" --gtest_brief=1
