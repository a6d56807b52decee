# shellcheck shell=bash
# What the simulator's script tests share. Each runs in a scratch folder of its own.
set -euo pipefail

SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PATH=$VERBENA_BUILD/bin:$SOURCE/scripts:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# holds FILE FILTER: the jq filter is true of the file.
holds() { jq -e "$2" "$1" >/dev/null || fail "$1 does not satisfy $2: $(head -c 2000 "$1")"; }

# says TEXT FILE
says() { grep -qF -- "$1" "$2" || fail "$2 lacks '$1': $(head -c 2000 "$2")"; }

# short_of_space COMMAND...: no file may pass 4 KiB, which a small table fits and a page does not.
short_of_space() (
  trap '' XFSZ
  ulimit -f 4
  "$@"
)

# exits STATUS COMMAND...
exits() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "${*:2} gave the status $status, not $1"
}

# interrupted COMMAND...: once it catches SIGINT, and $ONCE succeeds, it gets one, and must end by it.
interrupted() {
  local process caught=0 deadline=$((SECONDS + 120))
  (ulimit -t 120 && exec "$@") &
  process=$!
  until [[ $(<"/proc/$process/comm") == verbena ]] && ((0x$caught & 2)) && eval "${ONCE:-true}"; do
    ((SECONDS < deadline)) || fail "$* is never ready for SIGINT"
    sleep 0.02
    caught=$(awk '/^SigCgt/ { print substr($2, 16) }' "/proc/$process/status")
  done
  kill -INT "$process"
  exits 130 wait "$process"
}

# refuses TEXT COMMAND...: the command fails, and says so.
refuses() {
  if "${@:2}" >refusal 2>&1; then fail "${*:2} succeeded"; fi
  says "$1" refusal
}
