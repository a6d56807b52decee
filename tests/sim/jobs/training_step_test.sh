#!/bin/bash
# The training step that ships, and a job that cannot finish.
source "$(dirname "$0")/../../support/sim.sh"

verbena sweep training-step --quick --out steps
grep -rq 'Job time' steps || fail 'the sweep does not plot the time of the job'

printf 'num_ranks 2\nrank 0 {\nrecv 8b from 1\n}\nrank 1 {\n}\n' >stuck.goal
printf 'format = 1\ntopology = { kind = "star", hosts = 2 }\ntraffic = { kind = "goal", file = "stuck.goal" }\n' >stuck.toml
exits 3 verbena sim stuck.toml --out stuck 2>errors
says 'rank 0 waits for a message from rank 1' errors
