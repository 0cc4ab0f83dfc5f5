#!/bin/bash
# Runs a job on two test hosts, which are network namespaces joined by a veth pair. Four ranks, placed
# 2+2 and 3+1, must give one rank's training in float64. They must give the files of an unbroken job
# after a killed rank, a stopped rank and a cut link.
#   sudo scripts/dev/two-hosts.sh                 needs iproute2
# COHORT names the program, if it is not build/cohort-f64. PYTHON names one that has h5py.
set -euo pipefail
COHORT=${COHORT:-$(dirname "$0")/../../build/cohort-f64}
# shellcheck source=scripts/dev/hosts.sh
. "$(dirname "$0")/hosts.sh"
# shellcheck source=tests/faults/common.sh
. "$(dirname "$0")/../../tests/faults/common.sh"
PATIENCE=30 # seconds for a broken job to end
# Each device has two ranks, and the net is wide enough for two buckets.
train+=(train.steps=24 model.width=1 batch.per_device=4 optim.lr=0.01 run.stall_minutes=0.1)

launch() {
    "${launcher[@]}" "${train[@]}" </dev/null >output 2>errors &
    job=$!
}

finish_and_compare() {
    launch
    wait "$job" || fail "the job failed"
    compare_runs
    rm -r run
}

a_rank_is_alive() {
    local file
    for file in rank?; do ! is_alive "$(<"$file")" || return 0; done
    return 1
}

compare_with_one_rank() {
    "${PYTHON:-python3}" - <<'EOF' || fail "the training is not one rank's"
import h5py
one, four = (h5py.File(f"{run}/checkpoint.h5") for run in ("one", "unbroken"))
most = max(abs(one[group][name][()] - four[group][name][()]).max()
           for group in ("parameters", "buffers", "optimizer", "ema/parameters") for name in one[group])
print(f"the largest difference from one rank's training is {most:.1e}")
assert most < 1e-10
EOF
}

# Does what the arguments say to a job that has saved, then resumes it.
survive() {
    launch
    until [[ -e run/checkpoint.h5 ]]; do
        is_alive "$job" || fail "the job ended before it saved"
        sleep 0.01
    done
    [[ $(ip netns identify "$(<rank3)") == "${made[1]}" ]] || fail "rank 3 is on the wrong host"
    "${@:2}"
    SECONDS=0
    while is_alive "$job" || a_rank_is_alive; do
        ((SECONDS < PATIENCE)) || fail "the job has outlived $1 by $PATIENCE s"
        sleep 0.1
    done
    local seconds=$SECONDS
    ! wait "$job" || fail "the job did not fail after $1"
    on_host 1 link set wire up
    finish_and_compare
    grep -q "resuming after" output || fail "the job started afresh"
    echo "after $1 the job ended in $seconds s, and resumed to the same files"
}

signal_last_rank() {
    kill "$1" "$(<rank3)"
}

trap remove_hosts EXIT
make_hosts
mpirun -np 1 "${train[@]}" run.dir=one </dev/null >output 2>errors || fail "one rank failed"
for first in 2 3; do
    echo "$first+$((4 - first)) ranks:"
    place_ranks "$first" $((4 - first))
    launch
    wait "$job" || fail "the job failed"
    mv run unbroken
    compare_with_one_rank
    survive "a killed rank" signal_last_rank -KILL
    survive "a stopped rank" signal_last_rank -STOP
    survive "a cut link" on_host 1 link set wire down
    rm -r unbroken
done
rm -rf "$work"
