# shellcheck shell=bash
# A second host for a live test: a network namespace at the other end of a veth pair.
#
#   add_far_host [VETH OPTION...]             makes it; the interfaces are `near` and `far`
#   "${FAR[@]}" COMMAND...                    runs a command there
#   start_far NAME OPTION... -- PROGRAM...    like start, there, with --address FAR_ADDRESS unless given another
# shellcheck source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

NEAR_ADDRESS=192.0.2.1
FAR_ADDRESS=192.0.2.2

is_elsewhere() { [[ $(readlink "/proc/${PID[far]}/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }

# shellcheck disable=SC2120
add_far_host() {
  launch far exec unshare --net setpriv --pdeathsig KILL sleep $((5 * TIME_LIMIT))
  await "the second namespace" is_elsewhere
  FAR=(nsenter --target "${PID[far]}" --net)
  ip link add near "$@" type veth peer name far "$@" netns "${PID[far]}"
  ip address add $NEAR_ADDRESS/24 dev near
  ip link set near up
  printf '%s\n' "address add $FAR_ADDRESS/24 dev far" 'link set far up' 'link set lo up' | "${FAR[@]}" ip -batch -
}

start_far() {
  VERBENA_ADDRESS=$FAR_ADDRESS launch "$1" exec "${FAR[@]}" "${AS_USER[@]}" "$VERBENA" run "${@:2}"
}
