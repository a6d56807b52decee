#!/bin/bash
# In a browser, the pages show their figures from nothing but themselves, and users' text stays text.
source "$(dirname "$0")/../../support/sim.sh"

# shows FOLDER FIGURE...: the page has these figures, and each is also a well-formed file with both axes named.
shows() {
  timeout 200 chromium --headless --no-sandbox --disable-gpu --user-data-dir="$scratch/profile" \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr \
    --dump-dom "file://$scratch/$1/report.html" >dom 2>console
  if grep CONSOLE console; then fail "$1 has errors"; fi
  if grep -Eq '<(script|link|img)[^>]* (src|href)="[^d]' dom; then fail "$1 loads something"; fi
  if grep -q '<b id=' dom; then fail "users' text became markup in $1"; fi
  local files=("$1"/figures/*) figure
  (($(grep -c '<svg' dom) == ${#files[@]})) || fail "the page of $1 does not have its ${#files[@]} figures"
  python3 -c 'import sys, xml.dom.minidom as xml; [xml.parse(name) for name in sys.argv[1:]]' "${files[@]}"
  if grep -Ei 'nan|inf' "${files[@]}"; then fail "a figure of $1 has no number where it needs one"; fi
  for figure in "${@:2}"; do
    (($(grep -Ec '\)</text>' "$1/figures/$figure.svg") >= 1)) || fail "$figure names no unit"
  done
}

markup='</title></script><b id=x>&amp;'
verbena sim websearch --set traffic.count=40 --set "title=$markup" --out run
shows run slowdown slowdown-cdf fct-cdf queues pauses throughput
says '<h1>&lt;/title&gt;&lt;/script&gt;&lt;b id=x&gt;&amp;amp;</h1>' dom

# One flow makes no distribution, and the last run's figure is not left to pass for this one's.
cp run/figures/slowdown.svg run/figures/mine.svg
verbena sim incast --set topology.hosts=2 --set traffic.size=10KB --out run
[[ $(echo run/figures/*) == "$(echo run/figures/{mine,pauses,queues,throughput}.svg)" ]] || fail "figures: $(ls run/figures)"

verbena sweep websearch --set traffic.count=12 --set congestion.algorithm=hpcc --vary traffic.load=0.3,0.6 --seeds 2 \
  --vary "title=$markup,=1+1" --out grid
shows grid slowdown_p99 slowdown-p99-by-size-{1,2} fct-cdf-{1,2}
says 'class="interval"' grid/figures/slowdown_p99.svg
says ",'=1+1," grid/sweep.csv
