#!/usr/bin/env bash
# Formatting, static checks, and a build with Clang and without OpenMP.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/install-packages.sh lint
scripts/install-onnxruntime.sh # for examples/predict.c
[[ -x .venv/bin/mypy ]] || {
    python3 -m venv .venv
    .venv/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0
}

git ls-files -z '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
.venv/bin/ruff check .
.venv/bin/ruff format --check .
.venv/bin/mypy
.venv/bin/mypy examples

cmake -S . -B build-clang -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCOHORT_OPENMP=OFF \
    -DCOHORT_WERROR=ON
cmake --build build-clang --parallel "$(nproc)"

# Most sources are compiled in float and in double, and one look is enough. The kernels differ with
# the instruction set and with bf16, so each of their float sets gets its own.
mkdir -p build-clang/once
python3 -c '
import json, re, sys
chosen = {}
for entry in sorted(json.load(sys.stdin), key=lambda entry: "-DCOHORT_F64" in entry["command"]):
    kernel_set = re.findall(r"-DKERNEL_SET=\w+|-DPAIRS", entry["command"])
    chosen.setdefault((entry["file"], *kernel_set), entry)
json.dump(list(chosen.values()), sys.stdout)
' <build-clang/compile_commands.json >build-clang/once/compile_commands.json
git ls-files -z '*.c' | xargs -0 -P "$(nproc)" -n 4 clang-tidy --quiet -p build-clang/once
