#!/bin/bash
# The benchmark's own logic, on recorded output. It measures nothing.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

PYTHONPATH=$here/../../bench exec python3 -B "$here/rounds.py"
