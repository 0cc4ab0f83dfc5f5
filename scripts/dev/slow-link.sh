#!/bin/bash
# Times two ranks on two test hosts, over a link of limited speed, beside PyTorch's DDP.
#   sudo scripts/dev/slow-link.sh [--help]        needs iproute2, and two idle cores
# PYTHON names the interpreter that has torch, if it is not python3.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=scripts/dev/hosts.sh
. "$here/hosts.sh"
work=$(mktemp -d)
trap 'remove_hosts; rm -r "$work"' EXIT
cd "$work"
make_hosts
cd "$OLDPWD"
"${PYTHON:-python3}" "$here/slow_link.py" "$work/agent" "${HOSTS[@]}" "$@"
