#!/bin/bash
# With preset = "uet", htsim's files give htsim's times: the mean end within 10%, and the last within 15%.
source "$(dirname "$0")/../../support/sim.sh"
cp -r "$SOURCE"/tests/sim/input/htsim-reference/* .

# compare EXPECTED FLOWS_CSV
compare() {
  awk -F '[ ,]' '
    NR == FNR { theirs += $3; their_count++; if ($3 > their_last) their_last = $3; next }
    FNR > 1 { end = ($7 + $9) / 1000; ours += end; our_count++; if (end > our_last) our_last = end }
    END {
      mean = 100 * (ours / theirs - 1); last = 100 * (our_last / their_last - 1)
      printf "mean %.1f us (%+.1f%%), last %.1f us (%+.1f%%)\n", ours / our_count, mean, our_last, last
      exit our_count != their_count || mean * mean > 10 * 10 || last * last > 15 * 15
    }' "$1" "$2"
}

differing=()
for expected in */*.expected.txt; do
  run=${expected%.expected.txt}
  IFS=/- read -r control balance <<<"${run#*/}"
  cp scenario.toml "${run%/*}"
  verbena sim "${run%/*}/scenario.toml" --set "congestion.algorithm=$control" --set "routing.balance=$balance" \
    --out "$run" >/dev/null
  echo -n "$run: "
  compare "$expected" "$run/flows.csv" || differing+=("$run")
done
((${#differing[@]} == 0)) || fail "these differ from htsim: ${differing[*]}"

# On one path each, flows collide, and the comparison fails.
verbena sim permutation-128/scenario.toml --set routing.balance=ecmp --out ecmp >/dev/null
refuses 'mean' compare permutation-128/nscc-reps.expected.txt ecmp/flows.csv
