#!/bin/bash
# Debian's middleware, unchanged, on each link. No option is given but those that select RDMA or a size.
# shellcheck source=../rdma_cm/lib.sh
source "$(dirname "$0")/../rdma_cm/lib.sh"

check_ucx() {
  local test alone
  mapfile -t alone < <(ucx_without_mpi)
  for test in tag_bw ucp_put_bw ucp_get; do
    UCX_TLS=rc pair 13337 ucx_perftest "${alone[@]}" -t "$test" -s 65536 -n 50 -w 5
    expect_output client '^Final: +50 '
  done
  expect_traffic server $((50 << 16))
}

check_mpi() {
  VERBENA_COUNTERS=rank.json HOME=$PWD TMPDIR=$PWD start ranks \
    mpirun -n 4 --oversubscribe --mca pml ucx -x UCX_TLS=rc,self "$BUILD/tests/mpi_all_reduce"
  finish ranks
  [[ $(grep -c 'of 4: 0 wrong sums' ranks.log) == 4 ]] || fail 'not every rank had the right sums'
  expect_traffic rank $((1 << 20))
}

check_libfabric() {
  local endpoint
  for endpoint in msg rdm; do
    pair 47592 fi_pingpong -p verbs -e "$endpoint" -c -I 10 -S 65536
    expect_traffic client $((10 << 16))
  done
}

check_sanitized_libfabric() {
  if [[ ${AS_USER[*]} != *LD_PRELOAD* ]]; then
    AS_USER+=(env "LD_PRELOAD=$(c++ -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0)
  fi
  start info fi_info -p verbs -t FI_EP_MSG
  finish info
  expect_output info 'domain: verbena0$'
}

check_rstream() {
  cm_pair rstream -T v -S 65536 -C 10 -I 5 -- rstream -T v -S 65536 -C 10 -I 5 -s 127.0.0.1
  expect_traffic client $((50 << 16))
}

check_qperf() {
  local tests=(rc_{bw,bi_bw,lat} rc_rdma_{read,write}_{bw,lat} rc_{compare_swap,fetch_add}_mr
    ver_rc_{compare_swap,fetch_add})
  # It spins until a signal comes, and the sanitizer holds signals back until the next call of libc.
  under_thread_sanitizer || tests+=(rc_rdma_write_poll_lat)
  start server qperf
  await_port server 19765
  start client qperf 127.0.0.1 -cm1 -t 1 "${tests[@]}"
  finish client
  stop server
  [[ $(grep -Ec '(bw|latency|msg_rate) += +[1-9]' client.log) == "${#tests[@]}" ]] || fail 'a test gave no figure'
}

check_fio() {
  if [[ ${AS_USER[*]} == *libasan* ]]; then
    echo 'skipped: fio frees a block twice, which ends it under the address sanitizer'
    return
  fi
  # fio forbids RNR retries, so the server's depth covers the whole job.
  local verb job=(fio --name=job --ioengine=rdma --port=8998 --bs=64k --size=1m --iodepth=16)
  for verb in write read send; do
    cm_pair "${job[@]}" --rw=read -- "${job[@]}" --rw=write --hostname=127.0.0.1 --verb="$verb"
    expect_output client 'io=1024KiB'
  done
}

check() {
  if [[ $1 =~ ^(ucx|mpi|fio)- ]] && under_thread_sanitizer; then
    echo "skipped $1: the thread sanitizer crashes UCX, over TCP too, and cannot follow fio's fork"
    return
  fi
  OPTIONS=(--link "${1#*-}")
  "check_${1%-*}"
}

in_parallel check {ucx,mpi,libfabric,rstream,qperf,fio}-{shm,udp} sanitized_libfabric-shm
