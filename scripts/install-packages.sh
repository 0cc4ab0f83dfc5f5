#!/usr/bin/env bash
# Installs the Debian packages of the named lists in scripts/packages, unless all are there.
#   scripts/install-packages.sh build test
set -euo pipefail
cd "$(dirname "$0")/packages"

missing=()
for list in "$@"; do
    while read -r package; do
        # libc6-dev-arm64-cross and its compiler exist only where they are foreign.
        [[ $package == *aarch64* || $package == *arm64* ]] && [[ $(uname -m) != x86_64 ]] && continue
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done <"$list.txt"
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update
"${as_root[@]}" apt-get install -y --no-install-recommends "${missing[@]}"
