#!/bin/bash
# Runs a job on two test hosts, which are network namespaces joined by a veth pair. It must give the
# one-host job's files: unbroken, and after a killed rank, a stopped rank and a cut link.
#   sudo scripts/dev/two-hosts.sh                 needs iproute2
# COHORT names the program, if it is not build/cohort.
set -euo pipefail
# shellcheck source=scripts/dev/hosts.sh
. "$(dirname "$0")/hosts.sh"
# shellcheck source=tests/faults/common.sh
. "$(dirname "$0")/../../tests/faults/common.sh"
PATIENCE=30 # seconds for a broken job to end
train+=(train.steps=128 run.stall_minutes=0.1)

# Without the keepalive settings, mpirun takes minutes to give up on a dead link.
launch() {
    ip netns exec "${made[0]}" mpirun -np 2 -H "${HOSTS[0]},${HOSTS[1]}" --mca btl tcp,self \
        --mca plm_rsh_agent "$work/agent" --mca oob_tcp_keepalive_time 3 \
        --mca oob_tcp_keepalive_intvl 1 --mca oob_tcp_keepalive_probes 3 \
        "${train[@]}" </dev/null >output 2>errors &
    job=$!
}

finish_and_compare() {
    launch
    wait "$job" || fail "the job failed"
    compare_runs
    rm -r run
}

# Does what the arguments say to a job that has saved, then resumes it.
survive() {
    launch
    until [[ -e run/checkpoint.h5 ]]; do
        is_alive "$job" || fail "the job ended before it saved"
        sleep 0.01
    done
    [[ $(ip netns identify "$(<rank1)") == "${made[1]}" ]] || fail "rank 1 is on the wrong host"
    "${@:2}"
    SECONDS=0
    while is_alive "$job" || is_alive "$(<rank0)" || is_alive "$(<rank1)"; do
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

signal_rank1() {
    kill "$1" "$(<rank1)"
}

trap remove_hosts EXIT
make_hosts
mpirun -np 2 "${train[@]}" </dev/null >output 2>errors || fail "the one-host job failed"
mv run unbroken
finish_and_compare
echo "two hosts give the files of one"
survive "a killed rank" signal_rank1 -KILL
survive "a stopped rank" signal_rank1 -STOP
survive "a cut link" on_host 1 link set wire down
rm -rf "$work"
