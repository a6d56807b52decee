#!/bin/bash
# `cmake --install` gives a tree that works after it has been moved.
set -euo pipefail
umask 022
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# The one component is named, so that the test leaves alone the manifest of a real installation, which root may own.
cmake --install "$VERBENA_BUILD" --component Unspecified --prefix "$folder/installed" >/dev/null
mv "$folder/installed" "$folder/moved"
VERBENA_BUILD=$folder/moved bash "$(dirname "$0")/installation.sh"
