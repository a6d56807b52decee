#!/bin/bash
# follow.sh PAGE: follows a page as an unprivileged user, in a folder that looks like the top of the sources.
# shellcheck source=../support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

ln -s "$BUILD" "$SOURCE/examples" "$SOURCE/scenarios" .
TIME_LIMIT=280
unprivileged env "HOME=$PWD" "PATH=$BUILD/bin:/usr/bin:/bin" python3 "$SOURCE/tests/docs/follow.py" "$SOURCE/$1"
