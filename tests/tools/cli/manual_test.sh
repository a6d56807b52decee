#!/bin/bash
# --help, the man pages, completion and docs/ describe the same commands and options.
# shellcheck source=../../support/sim.sh
source "$(dirname "$0")/../../support/sim.sh"
docs=$SOURCE/docs

verbena manual --out .
# shellcheck source=/dev/null
source bash-completion/completions/verbena

# offered WORD...: what completion gives for the last word.
offered() {
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
  _verbena || true
  echo "${COMPREPLY[*]}"
}
offers() { [[ $(offered verbena "${@:2}") == "$1" ]] || fail "'${*:2}' completes to '$(offered verbena "${@:2}")', not '$1'"; }
# Stands in for bash-completion's function that completes another program's line.
_command_offset() { COMPREPLY=("program at $1"); }

declare -A pages=(
  [run]=guides/running.md [wait]=guides/running.md [doctor]=guides/debugging.md [stat]=guides/debugging.md
  [sim]=guides/simulating.md [sweep]=guides/simulating.md [reproduce]=designs/reproducing.md
  [manual]=guides/installing.md [fault]=guides/failover.md [perf]=reference/perf.md
  [cast]=guides/groups.md [switch]='guides/groups.md guides/running.md')

# check WORD...: a command and those below it.
check() {
  local child option page options
  verbena "$@" --help >usage
  options=$(sed -En 's/^  (--[a-z-]+).*/\1/p' usage | xargs)
  offers "${options:+$options }--help" "$@" --
  page=man/man1/$(tr ' ' - <<<"verbena $*").1
  for option in $options; do
    says "\\fB${option//-/\\-}\\fR" "$page"
    # shellcheck disable=SC2086
    (cd "$docs" && grep -qE -- "$option([^a-z-]|$)" ${pages[$1]}) || fail "${pages[$1]} lacks $option of '$*'"
  done
  if grep -q '^Subcommands:' usage; then
    for child in $(offered verbena "$@" ''); do check "$@" "$child"; done
  fi
}

commands=$(offered verbena '')
[[ $(wc -w <<<"$commands") == "${#pages[@]}" ]] || fail "completion offers the commands '$commands'"
for command in $commands; do check "$command"; done

touch incoming.toml
offers 'incast incoming.toml' sim inc
offers '' sim incast --out inc
offers 'melo multicast' reproduce --quick m
offers queue-pairs perf send --mode q
offers udp run --link = u
offers 'auto shm udp' run --link =
offers --explain run --fault request : 1 --exp
offers 'program at 2' run ib_
offers 'program at 5' run --link udp -- ib_write_bw --
offers 'program at 5' run --link = udp ib_write_bw --
