#!/usr/bin/env bash
# Trains under ThreadSanitizer, while one thread sums the gradients' buckets and one loads ahead.
# The build has no OpenMP, whose barriers ThreadSanitizer cannot see.
set -euo pipefail
cd "$(dirname "$0")/../.."

cmake -S . -B build-races -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1 -fsanitize=thread' \
    -DCOHORT_OPENMP=OFF -DBUILD_TESTING=OFF
cmake --build build-races --parallel "${JOBS:-$(nproc)}" --target cohort

# shellcheck source=tests/support/mpi.sh
. tests/support/mpi.sh
export TSAN_OPTIONS="halt_on_error=1 suppressions=$PWD/tests/sanitizers/mpi-races.txt"
export OPENBLAS_NUM_THREADS=1
cohort=$PWD/build-races/cohort work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The net fills several buckets, and the data does not fit the cache, so it is loaded ahead. Only
# the portable kernels are sanitized.
cat >job.yaml <<'EOF'
model: {arch: resnet8, width: 2}
batch: {per_device: 2, devices: 4}
data: {train: synthetic, augment: [crop, flip, mixup], size: 8}
data.synthetic: {examples: 32, size: 128, classes: 3}
optim.lr: 0.01
train.steps: 6
run: {dir: run, threads: 1, isa: portable, cache_mb: 1, max_resident: 2}
EOF

train() {
    rm -rf run
    # ThreadSanitizer cannot start where the kernel spreads addresses widely, hence setarch.
    timeout 300 mpirun -np 2 setarch -R "$cohort" train job.yaml "$@"
}

train
train norm.type=sync data.val_fraction=0.25 # both threads call MPI in one backward pass
train model.decoder=unet model.arch=resnet18 model.width=0.25 'data.augment=[flip]' train.steps=2
echo "no races"
