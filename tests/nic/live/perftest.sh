# shellcheck shell=bash
# lib.sh, and a way to run one of perftest's programs at both ends.
# shellcheck source=tests/nic/rdma_cm/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../rdma_cm/lib.sh"

# perftest ROWS PROGRAM...: both ends succeed, and the client reports that many sizes.
perftest() {
  local rows=$1
  shift
  if [[ " $* " == *" -R "* ]]; then
    echo "${OPTIONS[*]} $*"
    cm_pair "$@" -F -- "$@" -F 127.0.0.1
  else
    pair 18515 "$@" -F
  fi
  # On a busy machine perftest may fail to time its clock, and print inf for the figures.
  (($(grep -Ec '^ +[0-9]+ +[0-9]+ ' client.log) == rows)) || fail "$* did not report $rows sizes"
}
