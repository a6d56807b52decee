#!/bin/bash
# A run follows from its seed, also while others compete for the processors.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

scenario race 'link_override = [{ a = 15, loss = "1%" }]'
across 'rping -s -V -C 20 -p 1' 'rping -c -a host0 -V -v -C 20 -p 1'
across 'ib_write_lat -n 20 -u 8'
program 4-5 'hosted_checks race'
printf '%s\n' '[[traffic]]' 'kind = "permutation"' 'size = "1MB"' 'start = "100ms"' >>race.toml

runs=$(seq "${VERBENA_REPEATS:-4}")
for run in $runs other; do
  launch "$run" unprivileged "$VERBENA" sim race.toml --out "$run" --set "seed=$([[ $run == other ]] && echo 2 || echo 1)"
done
for run in $runs other; do finish "$run"; done
for run in $runs; do diff -r 1 "$run" || fail "run $run differs"; done
for line in order random; do
  [[ $(grep ^$line 1/programs/5-4.out) != "$(grep ^$line other/programs/5-4.out)" ]] || fail "the seed does not pick the $line"
done
if cmp -s 1/queue-pairs.csv other/queue-pairs.csv; then fail 'the seed changes no packet'; fi

scenario seeds
program 4 'hosted_checks race'
unprivileged "$VERBENA" sweep seeds.toml --seeds 4 --details --out seeds >/dev/null
[[ $(grep -h ^order seeds/runs/*/programs/1-4.out | sort -u | wc -l) == 4 ]] || fail 'a sweep does not try four orders'
