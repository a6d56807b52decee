# shellcheck shell=bash
# For tests of programs that connect through rdma_cm, whose ports the kernel's tables do not show.
# shellcheck source=../../support/far_host.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/far_host.sh"

listens_on_rdma_cm() { [[ $(unprivileged "$VERBENA" stat --json --interval 1ms) == *'"rdma_cm_listeners":[{'* ]]; }

# await_listener NAME
await_listener() { await "$1 to call rdma_listen" while_running "$1" listens_on_rdma_cm; }

# cm_pair SERVER_COMMAND... -- CLIENT_COMMAND...: both must succeed. Leaves the same files as `pair`.
cm_pair() {
  local server=()
  while [[ $1 != -- ]]; do server+=("$1") && shift; done
  shift
  echo "${OPTIONS[*]} $*"
  VERBENA_COUNTERS=server.json start server "${server[@]}"
  await_listener server
  VERBENA_COUNTERS=client.json start client "$@"
  finish client
  finish server
}

# expect_traffic NAME BYTES: the program sent at least so much through the device, and not by some other way.
expect_traffic() {
  (($(counter "$1.json" bytes_sent) >= $2)) || fail "$1 sent less than $2 B through the device"
}
