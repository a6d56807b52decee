#!/bin/bash
# In a browser, the pages draw their charts from nothing but themselves, and users' text stays text.
source "$(dirname "$0")/../../support/sim.sh"

# render PAGE: the document after its scripts have run, in `dom`.
render() {
  timeout 200 chromium --headless --no-sandbox --disable-gpu --user-data-dir="$scratch/profile" \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr \
    --dump-dom "file://$scratch/$1" >dom 2>console
  if grep CONSOLE console; then fail "$1 has errors"; fi
  if grep -Eq '<(script|link|img)[^>]* (src|href)="[^d]' dom; then fail "$1 loads something"; fi
  if grep -q '<b id=' dom; then fail "users' text became markup in $1"; fi
}
drawn() { grep -Eo '<canvas[^>]* data-points="[1-9]' dom | wc -l; }

markup='</title></script><b id=x>&amp;'
verbena sim websearch --set traffic.count=40 --set "title=$markup" --out run
render run/report.html
(($(drawn) == 4)) || fail "$(drawn) charts were drawn, not 4"
says '<h1>&lt;/title&gt;&lt;/script&gt;&lt;b id=x&gt;&amp;amp;</h1>' dom

verbena sweep incast --set traffic.size=10KB --set congestion.algorithm=hpcc --vary "title=$markup,=1+1" --out grid
render grid/report.html
(($(drawn) == 6)) || fail "$(drawn) charts were drawn, not 6"
says ",'=1+1," grid/sweep.csv
