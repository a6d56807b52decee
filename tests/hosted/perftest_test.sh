#!/bin/bash
# What perftest measures is what the fabric gives. These are virtual times, which no load on the machine moves.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

scenario bandwidth 'trace.flows = "all"'
across 'ib_write_bw --report_gbits -n 1000'
simulate 0
within bandwidth "$(figure 2-15 4)" 97.5 98.2
grep -q '^2,15,[0-9]*,0,3,[0-9]*,[0-9]*,16000,65536000,0,0,2$' bandwidth/queue-pairs.csv || fail 'the queue pair has no row'
within 'its samples' "$(grep -c '^[0-9]*,2,100000000000,' bandwidth/trace-flows.csv)" 1060 1080
grep -q 'BW average' bandwidth/report.html || fail 'the page lacks the output'
holds '.summary.programs == 2 and .summary.programs_failed == 0 and .counters.requests_completed == 1000'

for test in ib_send_lat ib_write_lat; do
  scenario $test
  across "$test -n 200"
  simulate 0
  within latency "$(figure 2-15 5)" 6.1 6.3
done

scenario dear-posts 'programs.post_cost = "1100ns"'
across 'ib_send_lat -n 50'
simulate 0
within latency "$(figure 2-15 5)" 7.1 7.3

# With events, the program sleeps on a descriptor.
scenario events 'programs.wake_up_time = "1ms"'
across 'ib_read_lat -e -n 200'
simulate 0
within latency "$(figure 2-15 6)" 900 1100
