#!/usr/bin/env bash
# Builds and runs the tests, then again under AddressSanitizer and UBSan.
# Any arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -e /etc/debian_version ]]; then
    scripts/install-packages.sh build test
fi

build_and_test() {
    cmake -S . -B "$@"
    cmake --build "$1" --parallel "$(nproc)"
    ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error
}

build_and_test build "$@"
build_and_test build-sanitize -DCOHORT_SANITIZE=ON "$@"
