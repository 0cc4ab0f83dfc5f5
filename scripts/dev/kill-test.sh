#!/bin/bash
# Sends SIGKILL to a two-rank job at random instants, and runs the same command again at once, until
# the job finishes. Each finished job must leave the same files as one that was never killed.
#   scripts/dev/kill-test.sh [KILLS [SEED]]       by default 1000 and 1
# With PLACEMENT=2+2 or 3+1, as root, the job has that many ranks on the two hosts of hosts.sh.
# COHORT names the program, if it is not build/cohort.
set -euo pipefail
wanted=${1:-1000}
RANDOM=${2:-1}
# shellcheck source=scripts/dev/hosts.sh
. "$(dirname "$0")/hosts.sh"
# shellcheck source=tests/faults/common.sh
. "$(dirname "$0")/../../tests/faults/common.sh"
export OMPI_MCA_btl=self,vader OMPI_MCA_odls_base_sigkill_timeout=0 # quick to start and to end

launcher=(mpirun -np 2)
last=rank1
if [[ ${PLACEMENT-} ]]; then
    trap remove_hosts EXIT
    make_hosts
    place_ranks "${PLACEMENT%+*}" "${PLACEMENT#*+}"
    last=rank$((${PLACEMENT%+*} + ${PLACEMENT#*+} - 1))
fi

VICTIMS=(rank0 rank0 "$last" "$last" all all mpirun)
declare -A tally=([rank0]=0 [$last]=0 [mpirun]=0 [all]=0)
tally+=([starting]=0 [stepping]=0 [evaluating]=0 [saving]=0 [exiting]=0)
kills=0 runs=0 orphans=()
mkfifo output

microseconds() {
    echo "${EPOCHREALTIME/[.,]/}"
}

sleep_up_to() {
    sleep "$(($1 * RANDOM / 32768))e-6"
}

launch() {
    rm -f rank?
    touch launched
    "${launcher[@]}" "${train[@]}" </dev/null >output 2>errors &
    job=$!
    exec 3<output
}

await_line() {
    local line
    while read -r line <&3 && [[ $line != $1* ]]; do :; done
}

# What the first rank was doing, going by what it has written since the launch.
find_phase() {
    local lines
    phase=starting
    [[ run/config.yaml -nt launched && -e run/metrics.jsonl ]] || return 0
    mapfile -t lines <run/metrics.jsonl
    if [[ run/checkpoint.h5.partial -nt launched || run/best.h5.partial -nt launched ]]; then
        phase=saving
    elif [[ -e run/result.json ]]; then
        phase=exiting
    elif [[ run/metrics.jsonl -nt launched && ${lines[*]: -1} == *'.0, "loss"'* ]]; then
        phase=evaluating # the last line is of a step that ends an epoch
    else
        phase=stepping
    fi
}

# Fails if there is nobody to kill.
strike() {
    local ranks=() targets=() file pid
    for file in rank?; do
        if [[ -s $file ]] && read -r pid <"$file" && is_alive "$pid"; then
            ranks+=("$pid")
            [[ $1 != all && $1 != "$file" ]] || targets+=("$pid")
        fi
    done
    [[ $1 == rank? ]] || ! is_alive "$job" || targets+=("$job")
    ((${#targets[@]})) && kill -KILL "${targets[@]}" 2>/dev/null || return 1
    orphans+=("${ranks[@]}")
}

# One launch, killed if any kills are left. Sets `status` to 0 if it finished the job.
attempt() {
    local victim=${VICTIMS[RANDOM % ${#VICTIMS[@]}]} killed=false
    launch
    if ((kills < wanted)); then
        if ((RANDOM % 10)); then
            await_line "step batch"
            sleep_up_to $((training / 4))
        else
            sleep_up_to "$start_up"
        fi
        if strike "$victim"; then
            find_phase
            killed=true
            ((++kills, ++tally[$victim], ++tally[$phase]))
        fi
    fi
    status=0
    wait "$job" || status=$?
    $killed || ((status == 0)) || fail "a launch that was not killed exited $status"
    ! grep -q '^cohort: ' errors || fail "a launch complained"
} 2> >(grep -v ' Killed ' >&2)

await_orphans() {
    local pid tries=100
    for pid in "${orphans[@]}"; do
        while is_alive "$pid"; do
            ((--tries)) || fail "rank $pid has outlived its mpirun by 10 s"
            sleep 0.1
        done
    done
    orphans=()
}

start=$(microseconds)
launch
await_line "step batch"
start_up=$(($(microseconds) - start))
await_line finished
training=$(($(microseconds) - start - start_up))
wait "$job" || fail "the unbroken run failed"
mv run unbroken

while ((kills < wanted)); do
    status=1
    while ((status)); do attempt; done
    await_orphans
    compare_runs
    rm -rf run ompi.* vader_segment.*
    ((++runs % 20)) || echo "$kills kills so far"
done

echo "$kills kills in $runs runs, each of which ended as the unbroken run"
for name in rank0 "$last" mpirun all; do echo "  of $name: ${tally[$name]}"; done
for name in starting stepping evaluating saving exiting; do
    echo "  while $name: ${tally[$name]}"
done
rm -rf "$work"
