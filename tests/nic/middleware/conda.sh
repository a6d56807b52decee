#!/bin/bash
# conda.sh PREFIX: conda-forge's programs, with the newest rdma-core, on each link.
# shellcheck source=../rdma_cm/lib.sh
source "$(dirname "$0")/../rdma_cm/lib.sh"
prefix=$1
PATH=$prefix/bin:$PATH

cc "$SOURCE/tests/nic/middleware/all_reduce.c" -I"$prefix/include" -L"$prefix/lib" -lmpi -Wl,-rpath,"$prefix/lib" -o all_reduce
for program in ibv_devinfo ucx_perftest fi_pingpong ./all_reduce; do
  unprivileged "$VERBENA" doctor "$program" >doctor.log || fail "doctor objects to $program"
done
[[ $(command -v ibv_devinfo) == "$prefix"/* ]] || fail "the prefix has no ibv_devinfo"
start info ibv_devinfo -v
finish info
expect_output info 'PORT_ACTIVE'

for link in shm udp; do
  OPTIONS=(--link "$link")
  for service in rc uc ud srq; do
    pair 18515 "ibv_${service}_pingpong" -g 1 -c -e -n 50 -s 1000
    expect_traffic client 50000
  done
  cm_pair rping -s -V -C 10 -- rping -c -a 127.0.0.1 -V -C 10
  UCX_TLS=rc pair 13337 ucx_perftest -t tag_bw -s 65536 -n 50 -w 5
  expect_traffic client $((50 << 16))
  pair 47592 fi_pingpong -p verbs -e msg -c -I 10 -S 65536
  expect_traffic client $((10 << 16))

  # docs/guides/programs.md says why UCX must not watch memory beside libfabric.
  declare -A settings=([ucx]='UCX_TLS=rc,self' [ofi]='FI_PROVIDER=verbs;ofi_rxm UCX_MEM_EVENTS=no')
  for netmod in ucx ofi; do
    rm -f rank.json
    read -ra variables <<<"${settings[$netmod]}"
    VERBENA_COUNTERS=rank.json MPIR_CVAR_CH4_NETMOD=$netmod MPIR_CVAR_NOLOCAL=1 \
      start ranks env "${variables[@]}" mpiexec -hosts 127.0.0.1 -n 2 ./all_reduce
    finish ranks
    [[ $(grep -c 'of 2: 0 wrong sums' ranks.log) == 2 ]] || fail "not every rank had the right sums on $netmod"
    expect_traffic rank $((1 << 20))
  done
done
