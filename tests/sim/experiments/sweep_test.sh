#!/bin/bash
# A sweep gives one table however it is divided, interrupted or extended.
source "$(dirname "$0")/../../support/sim.sh"

grid=(verbena sweep websearch --set traffic.count=10 --vary 'traffic.load=0.3,0.6' --seeds 2)
"${grid[@]}" --out local >output
says '8 run, 0 already done' output
verbena sim websearch --set traffic.count=10 --set congestion.algorithm=hpcc --set traffic.load=0.6 --set seed=2 --out last
holds local/sweep.json ".points[7].fct_mean_us == $(jq .summary.fct_mean_us last/summary.json)"

mpirun --allow-run-as-root --oversubscribe -np 2 "${grid[@]}" --out mpi >output
says 'Rank 0 of 2: 4 run' output
says 'Rank 1 of 2: 4 run' output
diff -r local mpi

for rank in 2 0 1; do
  [[ ! -e slurm/sweep.csv ]] || fail "the table came before the last rank's results"
  SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=$rank SLURM_STEP_NUM_TASKS=3 "${grid[@]}" --out slurm
done
diff -r local slurm

for task in 3 1 2; do
  SLURM_JOB_ID=$task SLURM_ARRAY_TASK_ID=$task SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=3 SLURM_ARRAY_TASK_COUNT=3 \
    SLURM_ARRAY_TASK_STEP=1 "${grid[@]}" --out array >output
  says "Rank $((task - 1)) of 3" output
done
diff -r local array

read -r one two < <(jq -r '[.points[0, 1].fct_mean_us] | @tsv' local/sweep.json)
awk -F , -v one="$one" -v two="$two" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "fct_mean_us") c = i }
  NR == 2 { exit !(($c - (one + two) / 2)^2 < 1e-9 && ($(c + 1)^2 / (12.706 * (one - two) / 2)^2 - 1)^2 < 1e-9) }' \
  local/means.csv || fail "means.csv does not have the mean and interval of $one and $two"

# Ctrl-C keeps the runs that are done, and no other.
ONCE='compgen -G "cut/runs/*/summary.json" >/dev/null' interrupted verbena sweep incast --set topology.hosts=3 \
  --set congestion.algorithm=hpcc --vary traffic.size=1KB,1TB --jobs 1 --out cut
holds cut/sweep.json '.partial and [.points[]."traffic.size"] == ["1KB"]'
says 'interrupted after 1 of 2 runs' cut/report.html

# As after an interruption: one result is missing, and one is cut short.
runs=(mpi/runs/*)
rm -r "${runs[0]}" mpi/sweep.csv
truncate -s 100 "${runs[1]}/summary.json"
"${grid[@]}" --out mpi >output
says '2 run, 6 already done' output
diff -r local mpi

"${grid[@]}" --seeds 3 --out mpi >output
says '4 run, 8 already done' output

# The merged files change together or not at all.
cp -r mpi before
refuses 'cannot write mpi/sweep.json' short_of_space "${grid[@]}" --out mpi
diff -r mpi before
refuses 'name is empty' "${grid[@]}" --out ''

# A result is never taken up after a file that it depends on has changed.
cp -r "$SOURCE"/tests/sim/input/ns3-reference/incast-16/* .
printf '1\n1 0 3 100 5000 2\n' >flow.txt
verbena sweep dcqcn.config.txt --vary CC_MODE=1,3 --out ns3
printf '1\n1 0 3 100 6000 2\n' >flow.txt
verbena sweep dcqcn.config.txt --vary CC_MODE=1,3 --out ns3 --details >output
says '2 run, 0 already done' output
says ' 6000 2000000000 ' "ns3/$(jq -r '.points[1].run' ns3/sweep.json)/fct.txt"
[[ ! -e dcqcn.fct.txt ]] || fail "the points of a sweep wrote to one file"

refuses "'reno' is not one of" verbena sweep incast --vary congestion.algorithm=dcqcn,reno --out bad
[[ ! -e bad ]] || fail "a sweep with a bad point started"
