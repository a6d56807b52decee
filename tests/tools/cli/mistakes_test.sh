#!/bin/bash
# A new user's mistakes each get one line with the cause and the cure, and cost no file.
# shellcheck disable=SC2016 # Messages quote commands in backticks.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
PATH=/usr/bin:/bin

verbena() { unprivileged "$VERBENA" "$@"; }

# refused STATUS TEXT ARGUMENT...
refused() {
  local status=0
  verbena "${@:3}" >refusal.log 2>&1 || status=$?
  ((status == $1)) || fail "'${*:3}' gave the status $status, not $1"
  grep -qF -- "$2" refusal.log || fail "'${*:3}' did not say: $2"
  [[ $(wc -l <refusal.log) == 1 ]] || fail "'${*:3}' printed more than a line"
}

# Words that no command knows.
refused 2 'name a command (cast, doctor,'
refused 2 'name a command (serve, send); see `verbena perf --help`' perf
refused 2 "no command 'simm'; did you mean \`verbena sim\`?" simm incast
refused 2 'did you mean `verbena perf serve`?' perf server
refused 2 "no command 'ib_write_bw'; name a command" ib_write_bw
refused 2 '--loss goes after the name of its command' --loss 1% run -- true
refused 2 '--check goes before the --' sim -- incast --check
refused 2 'no option --lose; did you mean --loss?' run --lose=1% -- true
refused 2 'no option --output; did you mean --out?' sweep incast --output grid
refused 2 'no option --quick; see `verbena sim --help`' sim incast --quick
refused 2 "'seed=2' is one argument too many" sim incast --set title=x seed=2
refused 2 '--members is required; see `verbena cast send --help`' cast send file
[[ $(verbena help cast send) == "$(verbena cast send --help)" ]] || fail "help is not --help"

# Values that were forgotten.
refused 2 '--pcap lacks its value; write --pcap FILE before --explain' run --pcap --explain -- true
refused 2 '--counters lacks its value' run --counters -- true
refused 2 '--out lacks its value' sim incast --out --check
for command in 'sim incast' 'sweep incast' 'reproduce melo' manual; do
  read -ra words <<<"$command"
  refused 2 '--out: the name is empty' "${words[@]}" --out ''
  refused 2 "cannot make the folder '/usr/nowhere" "${words[@]}" --out /usr/nowhere
done
[[ $(ls) == refusal.log ]] || fail "a mistake left files: $(ls)"

# Nothing that was given is dropped.
[[ $(VERBENA_EXPLAIN=1 verbena run --explain=0 -- printenv VERBENA_EXPLAIN) == 0 ]] || fail "--explain=0 is on"
[[ $(verbena stat --json=off) == 'No process'* ]] || fail "--json=off is on"
refused 2 "--explain: 'loudly' is neither" run --explain=loudly -- true
[[ $(verbena run --fault request:1 --fault registration:2 -- printenv VERBENA_FAULT) == request:1,registration:2 ]] ||
  fail "a repeated --fault lost a cue"
[[ $(verbena run --loss 1% --loss 2% -- printenv VERBENA_LOSS) == 2% ]] || fail "the last --loss does not win"

# Programs that cannot be run.
install -m 755 /bin/true mine
install -m 644 /bin/true plain
printf '#!/bin/sh\r\n' >windows
chmod 755 windows
refused 127 'install it, or add its folder to PATH' run -- no-such-program
refused 127 'write ./mine' run -- mine
refused 126 'chmod +x' run -- ./plain
refused 126 'not a folder' run -- /usr
refused 127 'as separate words' run -- 'echo hello'
refused 127 'put `env` before' run -- UCX_TLS=rc true
refused 127 'options before the --' run -- --link udp true
refused 127 '`verbena doctor ./windows` checks' run -- ./windows
! verbena doctor ./windows >doctor.log || fail "doctor passes a script that cannot run"
expect_output doctor 'Windows line endings'

# Scenarios that do not exist.
refused 2 'name a file, or one of all-reduce, balancing, incast,' sim incats
refused 2 'melo/loss' sim melo
refused 2 'cannot read ./mine.toml' sim ./mine.toml
! grep -q incast refusal.log || fail "examples are offered for a path"
refused 2 'melo/loss' sweep melo/los --out grid
refused 2 '--seeds: give a count of at least 1' sweep incast --seeds 0 --out grid

# Bad input gives 2 in every command, and a job that fails gives 1.
echo 'format = 1' >empty.toml
refused 2 "'topology' is missing" sim empty.toml
refused 2 "'topology' is missing" sweep empty.toml --seeds 2 --out grid
refused 2 "no experiment 'mellow'" reproduce mellow --out results
refused 2 'cannot read nowhere/melo' reproduce melo --scenarios nowhere --out results
refused 2 '--jobs' reproduce melo --jobs 0 --out results
refused 2 '--interval' stat --interval 0
refused 2 '--link' doctor --link tcp
refused 2 '--mix: colour' perf send 127.0.0.1 --mix colour=red
refused 2 '--work' perf serve --work long
refused 2 'cannot read missing' cast send missing --switch 127.0.0.1 --group test --members 1
refused 2 'cannot write missing/copy' cast receive missing/copy --switch 127.0.0.1 --group test
refused 1 'does not answer' stat --pid 1

# An old capture goes only when the new one is sure to start.
install -m 666 <(echo old) old.pcap
refused 127 'cannot run' run --pcap old.pcap -- no-such-program
refused 1 192.0.2.1 run --pcap old.pcap --address 192.0.2.1 -- true
refused 2 'both name' run --pcap old.pcap --counters ./old.pcap -- true
refused 2 --max-members switch --pcap old.pcap --max-members 0
launch switch unprivileged "$VERBENA" switch --stateless on
await_output switch listening
expect_output switch 'warning: --stateless has no effect on a switch'
refused 1 'is in use, perhaps by another switch' switch --pcap old.pcap
stop switch TERM
[[ $(<old.pcap) == old ]] || fail "a command that did not start emptied the capture"
verbena run --pcap old.pcap -- true
[[ ! -s old.pcap ]] || fail "the old capture was kept"
# In a container, each run has the same process id.
run_over_own_capture() {
  local capture=$BASHPID.pcap
  install -m 666 <(echo old) "$capture"
  unprivileged "$VERBENA" run --pcap %p.pcap -- test ! -s "$capture"
}
launch same_id run_over_own_capture
finish same_id

# A stray library in the working directory is not loaded.
install -m 644 <(echo stray) librdmacm.so.1
verbena --version >/dev/null || fail "a library in the working directory was loaded"
rm librdmacm.so.1

# Other outputs.
refused 1 'nothing of this kind listens' run -- "$VERBENA" perf send 127.0.0.1 --json new.json
[[ ! -e new.json ]] || fail "a run that failed left a report"
refused 2 'its folder does not exist' perf serve --json missing/new.json
refused 2 'cannot go to standard output' cast receive - --switch 127.0.0.1 --group test
for command in 'sim incast --check' 'stat --json' doctor --version; do
  read -ra words <<<"$command"
  ! verbena "${words[@]}" >/dev/full 2>full.log || fail "'$command' lost its output, and gave the status 0"
  expect_output full 'cannot write to standard output'
done
