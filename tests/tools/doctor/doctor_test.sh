#!/bin/bash
# `verbena doctor` finds each fault that is set up for it, and names the cure.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# doctor STATUS PATTERN ARGUMENT...
doctor() {
  launch doctor unprivileged "${LAUNCHER[@]}" "$VERBENA" doctor "${@:3}"
  finish doctor "$1"
  expect_output doctor "$2"
}
LAUNCHER=()

doctor 0 '^ok +program: .*ibv_devinfo can be preloaded' ibv_devinfo -v
for subject in library rdma-core 'shared memory' address port; do expect_output doctor "^ok +$subject:"; done
doctor 0 'cure: sysctl net.core.rmem_max=536870912' --socket-buffer 512MiB
doctor 1 '^problem +address: .*192.0.2.9' --address 192.0.2.9

doctor 1 'no executable file absent' absent
echo 'int main() {}' | c++ -x c -static -o static -
doctor 1 'linked statically' ./static
printf '#!/usr/bin/env ./static\n' >script
head -c 70 static >truncated
echo text >text
chmod 755 script truncated text
doctor 1 'static is linked statically' ./script
doctor 1 '^problem +program' ./truncated
doctor 1 'neither an ELF program nor a script' ./text
echo 'int main() {}' | c++ -x c -fsanitize=address -o sanitized -
LAUNCHER=(env -u LD_PRELOAD)
doctor 0 '^ok +program' ./sanitized
LAUNCHER=()

# A prefix with an rdma-core of the future. future VERSION SYMBOL: its libibverbs, and a libmlx5 that needs that.
future() {
  echo "$1 { global: $2; };" >future.map
  echo "void $2() {}" | c++ -x c -shared -o prefix/lib/libibverbs.so.1 -Wl,-soname,libibverbs.so.1,--version-script=future.map -
  echo "void $2(); int main() { $2(); }" >user.c
  c++ -x c -shared -fPIC user.c -o prefix/lib/libmlx5.so.1 -x none prefix/lib/libibverbs.so.1
  c++ -x c user.c -o linked -x none prefix/lib/libibverbs.so.1
}
mkdir -p prefix/{bin,lib}
cp /bin/true prefix/bin/interpreter
future IBVERBS_PRIVATE_70 verbs_register_driver_70
doctor 0 '^ok +program' ./linked
doctor 0 '^ok +program' prefix/bin/interpreter
future IBVERBS_2.0 ibv_open_device
doctor 1 '^problem +program: .*IBVERBS_2.0. not found' ./linked
future IBVERBS_1.19 ibv_time_travel
doctor 1 '^problem +program: undefined symbol: ibv_time_travel.*libmlx5' prefix/bin/interpreter
echo 'int gone;' | c++ -x c -shared -o libgone.so -
echo 'extern int gone; int main() { return gone; }' | c++ -x c -o lost - -L. -lgone
doctor 1 '^problem +program: .*libgone.so => not found' ./lost

if ((EUID == 0)); then
  install -m 4755 /bin/true privileged
  doctor 1 'LD_PRELOAD is ignored' ./privileged
fi

launch holder exec python3 -c 'import socket, time
held = socket.socket(type=socket.SOCK_DGRAM)
held.bind(("127.0.0.1", 4791))
print("bound", flush=True)
time.sleep(60)'
await_output holder bound
doctor 0 '^warning +port: .*--address 127.0.0.2'
doctor 1 '^problem +port' --link udp
doctor 0 '^ok +port' --address 127.0.0.2
doctor 0 '^ok +address' --link shm --address 127.0.0.1
! grep -q port: doctor.log || fail "--link shm needs no UDP port"

mkdir -p moved/{bin,lib/verbena}
cp "$VERBENA" moved/bin/
VERBENA=$PWD/moved/bin/verbena
doctor 1 '^problem +library'
echo 'not a library' >moved/lib/verbena/libibverbs.so.1
doctor 1 '^problem +library: .*error while loading'

ip link set lo down
doctor 1 'cure: ip link set lo up'
