# shellcheck shell=bash
# For tests of programs that connect through rdma_cm.
# shellcheck source=../../support/far_host.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/far_host.sh"

# await_listener NAME PROGRAM: until it listens on that program's own port.
await_listener() {
  local -A ports=([rping]=7174 [ucmatose]=7471 [udaddy]=7174 [rdma_server]=7471)
  await_port "$1" "${ports[$2]:-18515}"
}

# cm_pair SERVER_COMMAND... -- CLIENT_COMMAND...: both must succeed. Leaves the same files as `pair`.
cm_pair() {
  local server=()
  while [[ $1 != -- ]]; do server+=("$1") && shift; done
  shift
  echo "${OPTIONS[*]} $*"
  VERBENA_COUNTERS=server.json start server "${server[@]}"
  await_listener server "${server[0]}"
  VERBENA_COUNTERS=client.json start client "$@"
  finish client
  finish server
}

# expect_traffic NAME BYTES: the program sent at least so much through the device, and not by some other way.
expect_traffic() {
  (($(counter "$1.json" bytes_sent) >= $2)) || fail "$1 sent less than $2 B through the device"
}
