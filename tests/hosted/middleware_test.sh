#!/bin/bash
# Debian's programs and our own, unchanged, between simulated hosts.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# At least this many bytes went through the fabric.
carried() { within payload "$(awk -F , 'NR > 1 { sum += $9 } END { print sum }' "$NAME/queue-pairs.csv")" "$1" 1e12; }

scenario rping
across 'rping -s -V -C 10' 'rping -c -a host0 -V -v -C 10'
simulate 0
prints 2-15 'rdma-ping-9'

scenario rstream
across 'rstream -T v -S 65536 -C 10 -I 2' 'rstream -T v -S 65536 -C 10 -I 2 -s host0'
simulate 0
carried $((40 << 16))

for endpoint in msg rdm; do
  scenario "libfabric-$endpoint"
  across "fi_pingpong -p verbs -e $endpoint -c -I 10 -S 65536"
  simulate 0
  carried $((20 << 16))
done

scenario ucx
across "UCX_TLS=rc ucx_perftest $(ucx_without_mpi) -t tag_lat -n 200 -w 50"
simulate 0
within latency "$(figure 2-15 3)" 6.1 6.3

scenario perf
across 'verbena perf serve' 'verbena perf send host0 --channels 16 --size 4KiB --seconds 0.002 --verify'
simulate 0
carried 1000000

scenario mpi
program 0 'UCX_TLS=rc,self mpirun -n 3 --host {hosts} --mca pml ucx -x UCX_TLS mpi_all_reduce'
simulate 0
[[ $(grep -c 'of 3: 0 wrong sums' mpi/programs/1-0.out) == 3 ]] || fail 'not every rank had the right sums'
carried $((3 << 20))
[[ $(cut -d , -f 2 mpi/queue-pairs.csv | sort -u | xargs) == '0 1 2 host' ]] || fail 'the ranks were not on three hosts'
