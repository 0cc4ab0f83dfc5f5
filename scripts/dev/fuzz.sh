#!/bin/bash
# Fuzzes our parsers with libFuzzer and the sanitizers. Needs Debian's clang and libclang-rt-dev.
#   scripts/dev/fuzz.sh [SECONDS [TARGET...]]     by default 60 for each folder of tests/fuzz/seeds
# The corpus grows in build-fuzz/corpus, and an input that fails is left in build-fuzz/findings.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD seconds=${1:-60} targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(ls tests/fuzz/seeds)

cmake -S . -B build-fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link \
    -DCOHORT_SANITIZE=ON -DCOHORT_OPENMP=OFF -DCOHORT_FUZZ=ON >/dev/null
cmake --build build-fuzz --parallel "${JOBS:-$(nproc)}" --target "${targets[@]/#/fuzz_}" >/dev/null

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for target in "${targets[@]}"; do
    corpus=$root/build-fuzz/corpus/$target log=$root/build-fuzz/$target.log
    mkdir -p "$corpus" build-fuzz/findings "$work/$target"
    env -C "$work/$target" "$root/build-fuzz/tests/fuzz/fuzz_$target" -max_total_time="$seconds" \
        -max_len=8192 -timeout=10 -malloc_limit_mb=512 \
        -artifact_prefix="$root/build-fuzz/findings/$target-" \
        "$corpus" "$root/tests/fuzz/seeds/$target" 2>"$log" || {
        tail -n 60 "$log"
        exit 1
    }
    echo "$target: $(tail -n 1 "$log")"
done
