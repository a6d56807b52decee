# shellcheck shell=bash
# What the tests of programs in the simulator share. They run as an unprivileged user.
#
#   scenario NAME [LINE...]             starts NAME.toml: a fat tree of 16 hosts, and these lines
#   program HOSTS COMMAND [LINE...]     adds an entry to it
#   simulate STATUS [OPTION...]         runs it into the folder NAME, with its messages in NAME.log
# shellcheck source=../support/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/lib.sh"

PATH=$BUILD/tests:/usr/bin:/bin
export HOME=$PWD
TIME_LIMIT=240

scenario() {
  NAME=$1
  printf '%s\n' 'format = 1' 'topology = { kind = "fat-tree", k = 4 }' 'transport.mtu = 4096' "${@:2}" >"$NAME.toml"
}

program() { printf '%s\n' '[[program]]' "hosts = '$1'" "command = '''$2 '''" "${@:3}" >>"$NAME.toml"; }

# A server on host 0, and its client six links away.
across() {
  program 0 "$1"
  program 15 "${2:-$1 host0}" 'start = "100ms"'
}

simulate() {
  local status=0
  unprivileged "$VERBENA" sim "$NAME.toml" --out "$NAME" "${@:2}" >"$NAME.log" 2>&1 || status=$?
  ((status == $1)) || fail "$NAME ended with status $status: $(tail -n 12 "$NAME"/programs/*)"
}

prints() { grep -Eq -- "$2" "$NAME/programs/$1.out" || fail "$NAME: $1 lacks '$2': $(cat "$NAME/programs/$1.out")"; }
warns() { expect_output "$NAME" "$1"; }
holds() { jq -e "$1" "$NAME/summary.json" >/dev/null || fail "$NAME does not satisfy $1"; }

# figure OUTPUT COLUMN: from the row of results that perftest or ucx_perftest prints.
figure() { awk -v column="$2" '$1 ~ /^([0-9]+|Final:)$/ && NF > 4 { print $column }' "$NAME/programs/$1.out"; }

# within WHAT VALUE LEAST MOST
within() { awk "BEGIN { exit !(\"$2\" != \"\" && $2 + 0 >= $3 && $2 + 0 <= $4) }" || fail "$NAME: $1 is '$2', not $3 to $4"; }
