# shellcheck shell=bash
# What every live test sources first. The test then runs again in a network namespace of its own that has only
# loopback, in an empty folder. The script may use `ip` and `nft` there; programs run as an unprivileged user.
#
#   $BUILD, $SOURCE           the build and source folders, at paths that the unprivileged user can reach
#   $VERBENA                  the program
#   OPTIONS=(--link udp)      options of `verbena run` for all that follows
#   run PROGRAM...            runs it on the device, and gives its status
#   start NAME PROGRAM...     the same in the background; output goes to NAME.log, the id to ${PID[NAME]}
#   finish NAME [STATUS]      waits for it; the test fails unless it exits with STATUS (0; `any`; `failure`)
#   stop NAME [SIGNAL]        ends it
#   launch NAME COMMAND...    like start, for any command, such as `unprivileged "$VERBENA" switch`
#   pair PORT PROGRAM...      a server, then once it listens on TCP, the same with 127.0.0.1 added
#   await_port, await_output, await, expect_output, counter, fail: see below
#   in_parallel FUNCTION ARGUMENT...   FUNCTION for each argument at once, each in a namespace and folder of its own
set -euo pipefail

fail() {
  echo "FAILED: $*" >&2
  local log
  for log in ./*.log; do
    [[ -s $log ]] && printf -- '--- %s\n%s\n' "$log" "$(tail -n 30 "$log")" >&2
  done
  exit 1
}

# The children of a test's programs can outlive them. Only they have inherited this test's folder.
end_descendants() {
  { grep -lszxF "LIVE_FOLDER=$LIVE_FOLDER" /proc/[0-9]*/environ | cut -d / -f 3 | xargs -r kill -KILL; } 2>/dev/null || true
}

# The folder is removed from outside the mount namespace, where nothing is mounted in it.
if [[ -z ${LIVE_FOLDER:-} ]]; then
  LIVE_SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
  VERBENA_BUILD=$(realpath "${VERBENA_BUILD:-$LIVE_SOURCE/build}")
  LIVE_FOLDER=$(mktemp -d /tmp/verbena-test.XXXXXX)
  export LIVE_SOURCE VERBENA_BUILD LIVE_FOLDER
  trap 'end_descendants; rm -rf --one-file-system "$LIVE_FOLDER"' EXIT
  namespaces=(--net --mount)
  ((EUID == 0)) || namespaces+=(--map-current-user --keep-caps) # As uid 0, mpirun would refuse to start.
  unshare "${namespaces[@]}" bash "$(realpath "$0")" "$@"
  exit
fi

BUILD=$LIVE_FOLDER/build
SOURCE=$LIVE_FOLDER/source
VERBENA=$BUILD/bin/verbena
OPTIONS=()
TIME_LIMIT=60 # Seconds, for each program and each wait.
declare -A PID=()
PATH=$PATH:/usr/sbin:/sbin

if [[ ! -d $BUILD ]]; then
  chmod 755 "$LIVE_FOLDER"
  mkdir "$BUILD" "$SOURCE"
  mount --bind "$VERBENA_BUILD" "$BUILD"
  mount --bind "$LIVE_SOURCE" "$SOURCE"
fi
ip link set lo up
cd "$(mktemp -d "$LIVE_FOLDER/work.XXXXXX")"
chmod 777 .

if ((EUID == 0)); then
  AS_USER=(setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL)
else
  AS_USER=(setpriv --bounding-set -all --inh-caps -all --ambient-caps -all --pdeathsig KILL)
fi
# A sanitizer must come first in a stock program. A shell crashes with libtsan there. A program gets more options
# from the file of its name, if there is one: leaks count only in those that we build.
SANITIZED=()
if [[ $(ldd "$BUILD/lib/verbena/libibverbs.so.1") =~ /[^\ ]*/lib[at]san\.so[.0-9]* ]]; then
  preloaded=${BASH_REMATCH[0]}
  [[ $preloaded != *libtsan* ]] || preloaded+=:$BUILD/tests/libfresh_stacks.so
  no_handlers=handle_segv=0:handle_sigbus=0:handle_sigfpe=0 # Or it calls our sigaction before it has started.
  SANITIZED=(env "LD_PRELOAD=$preloaded" "ASAN_OPTIONS=detect_leaks=0:include_if_exists=$LIVE_FOLDER/asan/%b"
    "TSAN_OPTIONS=$no_handlers:die_after_fork=0:atexit_sleep_ms=0:include_if_exists=$LIVE_FOLDER/tsan/%b")
  AS_USER+=("${SANITIZED[@]}")
  if mkdir -m 755 "$LIVE_FOLDER"/{asan,tsan} 2>/dev/null; then
    for built in "$BUILD"/{bin,tests,bench,examples}/*; do echo detect_leaks=1 >"$LIVE_FOLDER/asan/${built##*/}"; done
    rm -f "$LIVE_FOLDER/asan/mpi_all_reduce" # Open MPI leaks.
    # These read rdma_cm's events on a second thread.
    echo "suppressions=$SOURCE/tests/support/librdmacm.supp" | tee "$LIVE_FOLDER"/tsan/{rping,rdmacm_calls} >/dev/null
  fi
fi

under_thread_sanitizer() { [[ ${SANITIZED[*]} == *libtsan* ]]; }

# In a subshell, such as launch makes, the command takes the shell's place, so that $! is its own id.
unprivileged() {
  if [[ ${LIVE_LAUNCHED:-} == "$BASHPID" ]]; then exec "${AS_USER[@]}" "$@"; fi
  timeout -k 1 "$TIME_LIMIT" "${AS_USER[@]}" "$@"
}

run() { unprivileged "$VERBENA" run "${OPTIONS[@]}" -- "$@"; }

launch() {
  local name=$1
  shift
  : >"$name.log"
  (LIVE_LAUNCHED=$BASHPID && "$@") >>"$name.log" 2>&1 &
  PID[$name]=$!
}

start() { launch "$1" run "${@:2}"; }

running() { kill -0 "${PID[$1]}" 2>/dev/null; }
ended() { ! running "$1"; }

# await WHAT COMMAND...: until the command succeeds.
await() {
  local deadline=$((SECONDS + TIME_LIMIT))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1"
    read -rt 0.005 -u "$LIVE_SILENCE" || true
  done
}
# A pipe that stays empty: reading it sleeps without starting a process.
exec {LIVE_SILENCE}<> <(:)

finish() {
  local name=$1 wanted=${2:-0} status=0
  await "$name to end" ended "$name"
  wait "${PID[$name]}" || status=$?
  unset "PID[$name]"
  case $wanted in
    any) ;;
    failure) ((status > 0 && status < 128)) || fail "$name ended with status $status, not with an error of its own" ;;
    *) ((status == wanted)) || fail "$name ended with status $status, not $wanted" ;;
  esac
}

stop() {
  kill "-${2:-KILL}" "${PID[$1]}" 2>/dev/null || true
  finish "$1" any 2>/dev/null
}

stop_all() {
  local name
  for name in "${!PID[@]}"; do kill -KILL "${PID[$name]}" 2>/dev/null || true; done
}
trap stop_all EXIT

# while_running NAME COMMAND...: the command's status, but the test fails once it can no longer succeed.
while_running() {
  "${@:2}" && return
  running "$1" || "${@:2}" || fail "$1 ended too soon"
  return 1
}

# await_port NAME PORT: until a TCP socket or an rdma_cm id listens there.
await_port() {
  unprivileged "$VERBENA" wait "$2" --pid "${PID[$1]}" --timeout "${TIME_LIMIT}s" || fail "$1 does not listen on port $2"
}

# await_output NAME PATTERN. A program that buffers its output needs `stdbuf -oL`.
await_output() { await "$1 to print '$2'" while_running "$1" grep -Eq -- "$2" "$1.log"; }

expect_output() { grep -Eq -- "$2" "$1.log" || fail "$1 did not print '$2'"; }

# counter FILE NAME: one value of a --counters file.
counter() { sed -En "s/^ *\"$2\": ([0-9]+),?$/\1/p" "$1" | grep . || fail "$1 has no counter $2"; }

# Prints the options that keep a ucx_perftest which was built with MPI from taking itself for a rank.
ucx_without_mpi() { [[ $(ldd "$(command -v ucx_perftest)") != *libmpi* ]] || echo -P0; }

# Leaves server.log, client.log, server.json and client.json.
pair() {
  local port=$1
  shift
  echo "${OPTIONS[*]} $*"
  VERBENA_COUNTERS=server.json start server "$@"
  await_port server "$port"
  VERBENA_COUNTERS=client.json start client "$@" 127.0.0.1
  finish client
  finish server
}

# The script runs again for each argument, so it must do nothing but define functions before this call.
in_parallel() {
  local function=$1 argument
  shift
  if [[ -n ${LIVE_ARGUMENT:-} ]]; then
    "$function" "$LIVE_ARGUMENT"
    exit
  fi
  local -A jobs=()
  for argument in "$@"; do
    LIVE_ARGUMENT=$argument unshare --net --mount bash "$0" >"$argument.out" 2>&1 &
    jobs[$argument]=$!
  done
  local failed=()
  for argument in "$@"; do
    wait "${jobs[$argument]}" || failed+=("$argument")
    cat "$argument.out"
  done
  ((${#failed[@]} == 0)) || fail "$function ${failed[*]}"
}
