#!/bin/bash
# bare_system.sh FOLDER: uses the archive and the .deb in FOLDER on a system that has no RDMA package. It installs
# packages, so it is for a system that will be thrown away.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cd "$1"
install_packages() { apt-get install -qq -y --no-install-recommends "$@" >/dev/null; }

if ldconfig -p | grep -E 'libibverbs|librdmacm|libisal'; then echo 'FAILED: the system is not bare' && exit 1; fi
tar -xzf verbena-*.tar.gz
archive=$(echo "$PWD"/verbena-*/)
"$archive/bin/verbena" sim incast --set topology.hosts=3 --out simulated
test -s simulated/report.html
"$archive/bin/verbena" doctor --link shm

apt-get update -qq
install_packages perftest rdmacm-utils iproute2
VERBENA_BUILD=$archive bash "$here/stock_programs.sh"
install_packages ./verbena_*.deb
VERBENA_BUILD=/usr bash "$here/stock_programs.sh"
