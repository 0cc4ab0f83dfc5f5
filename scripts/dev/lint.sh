#!/usr/bin/env bash
# Formatting, and static checks that include Clang's warnings without OpenMP.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/install-packages.sh lint
[[ -x .venv/bin/mypy ]] || {
    python3 -m venv .venv
    .venv/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0
}

git ls-files -z '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
.venv/bin/ruff check .
.venv/bin/ruff format --check .
.venv/bin/mypy

# Most sources are compiled twice or more; one look at each is enough, and Clang's own flags are
# the ones that clang-tidy understands.
cmake -S . -B build-clang -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCOHORT_OPENMP=OFF \
    -DCOHORT_WERROR=ON
cmake --build build-clang --parallel "$(nproc)" --target onnx-messages tensorboard-messages # for their headers
mkdir -p build-clang/once
python3 -c '
import json, sys
json.dump(list({entry["file"]: entry for entry in reversed(json.load(sys.stdin))}.values()), sys.stdout)
' <build-clang/compile_commands.json >build-clang/once/compile_commands.json
# With the analyser's usual 225,000 states a function, this alone takes ten minutes of a core.
git ls-files -z '*.c' | xargs -0 -P "$(nproc)" -n 4 clang-tidy --quiet -p build-clang/once \
    --extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=${ANALYZER_STATES:-50000}"}
