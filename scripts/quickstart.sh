#!/usr/bin/env bash
# On Debian 12: installs the packages, builds, and trains on Fashion-MNIST on two ranks.
# Any arguments are KEY=VALUE overrides.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh build
cmake -S . -B build
cmake --build build --parallel "$(nproc)" --target cohort cohort-f64
# The flags let it start as root, and where the two ranks have to share a core.
mpirun --allow-run-as-root --oversubscribe -np 2 build/cohort train configs/fashion-mnist.yaml "$@"
