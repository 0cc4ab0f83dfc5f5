#!/usr/bin/env bash
# Builds and runs the tests, then again under AddressSanitizer and UBSan.
# Any arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."

python=python3
if [[ -e /etc/debian_version ]]; then
    scripts/install-packages.sh build test
    python=/usr/bin/python3
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} # for new build folders; it is quicker than make
fi
[[ -d .venv-test ]] || "$python" -m venv --system-site-packages .venv-test
.venv-test/bin/pip install --quiet -r tests/requirements.txt
if command -v micromamba >/dev/null; then
    scripts/install-onnxruntime.sh
else
    echo "without micromamba, the test of examples/predict.c is disabled" >&2
fi

build_and_test() {
    cmake -S . -B "$@"
    cmake --build "$1" --parallel "$(nproc)"
    # One more than the cores, since many tests wait for signals and for MPI to start.
    ctest --test-dir "$1" --parallel $(($(nproc) + 1)) --output-on-failure --no-tests=error
}

build_and_test build "$@"
build_and_test build-sanitize -DCOHORT_SANITIZE=ON "$@"
