# shellcheck shell=bash
# What kill-test.sh and two-hosts.sh share. It leaves them in a scratch folder with job.yaml.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cohort=$(realpath -e "${COHORT:-$root/build/cohort}")
work=$(mktemp -d)
cp "$root/tests/faults/job.yaml" "$work"
cd "$work" || exit

# A killed mpirun leaves its files behind, so they go into the scratch folder too.
export TMPDIR=$work OMPI_MCA_btl_vader_backing_directory=$work
export OMPI_MCA_btl_sm_backing_directory=$work ASAN_OPTIONS=detect_leaks=0
# shellcheck source=tests/support/mpi.sh
. "$root/tests/support/mpi.sh"

# What mpirun starts. Rank N leaves its process id in the file rankN.
# shellcheck disable=SC2016,SC2034
train=(sh -c 'echo $$ >"rank${OMPI_COMM_WORLD_RANK-$PMI_RANK}"; exec "$@"' sh "$cohort" train job.yaml)

fail() {
    echo "$0: $1; the files are in $work" >&2
    tail -n 20 errors >&2
    exit 1
}

# Only our processes work in the scratch folder, so an id that has been reused is never hit.
is_alive() {
    [[ /proc/$1/cwd -ef $work ]]
}

without_times() {
    sed -E 's/"(images_per_second|seconds)": *[^,}]*//' "$1"
}

# An event file is named after the time of its launch, and the next launch empties it.
names_in() {
    find "$1" -mindepth 1 ! \( -name 'events.*' -empty \) -printf '%f\n' |
        sed -E 's/tfevents[.][0-9]+/tfevents/' | sort
}

# Fails unless run/ holds the same files as unbroken/, with the same bytes but for times.
compare_runs() {
    local file
    diff <(names_in unbroken) <(names_in run) || fail "the folders hold different files"
    for file in checkpoint.h5 checkpoint.prev.h5 best.h5; do
        cmp "unbroken/$file" "run/$file" || fail "$file differs from the unbroken run's"
    done
    for file in metrics.jsonl result.json; do
        diff <(without_times "unbroken/$file") <(without_times "run/$file") ||
            fail "$file differs from the unbroken run's"
    done
}
