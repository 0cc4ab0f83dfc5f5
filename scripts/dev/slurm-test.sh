#!/bin/bash
# Runs the shipped Slurm scripts on a one-node Slurm, through the time limit's signal and a requeue.
# Each must end with the checkpoints of an unbroken job. It takes about two minutes, mostly waiting.
#   sudo apt-get install slurmctld slurmd slurm-client munge iproute2
#   sudo scripts/dev/slurm-test.sh
# COHORT names the program, if it is not build/cohort. For MPICH set SLURM_MPI_TYPE=pmi2.
set -euo pipefail

# The daemons get their own network, host name, mounts and process ids, and end with this script.
(($$ == 1)) || exec unshare --net --uts --pid --mount-proc --kill-child "$0"
# shellcheck source=tests/faults/common.sh
. "$(dirname "$0")/../../tests/faults/common.sh"
KEYS=(train.steps=600 data.val=none run.checkpoint_every=50 run.log_every=50)
touch errors

# Waits for a command to succeed.
await() {
    SECONDS=0
    until "$@" 2>/dev/null; do
        ((SECONDS < 120)) || fail "waited in vain for: $*"
        sleep 0.05
    done
}

start_slurm() {
    hostname node
    echo "127.0.0.1 localhost node" >hosts
    mount --bind hosts /etc/hosts
    mount -t tmpfs none /sys/fs/cgroup # so that Slurm cannot touch the machine's cgroups
    ip link set lo up
    ip link add wire type veth # Slurm resolves no name on a host that has only a loopback address
    ip address add 10.77.0.1/24 dev wire
    mkdir state spool
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    export SLURM_CONF=$work/slurm.conf
    # MpiDefault is left unset, as Debian leaves it.
    cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=node
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node CPUs=4
PartitionName=all Nodes=node Default=YES
CONF
    mungekey --keyfile munge.key
    munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
        --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" &>munged.log &
    await test -S munge.socket
    slurmctld -D &>slurmctld.log &
    slurmd -D &>slurmd.log &
    await node_is_idle
}

node_is_idle() {
    [[ $(sinfo --noheader --format %T) == idle ]]
}

queue_is_empty() {
    [[ -z $(squeue --noheader) ]]
}

# Slurm wakes the tasks of srun before it signals them, so those end by themselves.
has_got_usr1() {
    ! is_alive "$1" ||
        (($(sed -n 's/^ShdPnd:\s*/0x/p' "/proc/$1/status") & 1 << ($(kill -l USR1) - 1)))
}

is_requeued() {
    [[ $(scontrol show job "$1" | grep -c 'Restarts=1') == "$2" ]]
}

submit() {
    rm -f pids output
    : >errors
    COHORT=$work/task sbatch --parsable --output output --error errors "$@"
}

# Suspends a job's processes once they have saved, so that they cannot finish, and shortens its time
# limit until Slurm sends the signal that the script has asked for.
run_into_time_limit() {
    local job=$1 array_tasks=$2 pids pid file
    for file in "${@:3}"; do await test -e "$file"; done
    mapfile -t pids <pids
    kill -STOP "${pids[@]}"
    scontrol update JobId="$job" TimeLimit=5
    for pid in "${pids[@]}"; do await has_got_usr1 "$pid"; done
    scontrol update JobId="$job" TimeLimit=60
    kill -CONT "${pids[@]}" 2>/dev/null || true
    await is_requeued "$job" "$array_tasks"
    await queue_is_empty
    scontrol show job "$job" >accounting
    (($(grep -c JobState=COMPLETED accounting) == array_tasks)) || fail "job $job did not complete"
    (($(grep -c "stopped" errors) >= array_tasks)) || fail "job $job did not stop early"
}

# Laid out as ImageNet is: a tar of one tar for each class, and a tar of images that a list labels.
make_tars() {
    PYTHONPATH=$root/scripts/dev python3 -B - <<'EOF'
import random
from pathlib import Path
from make_shards import member, png
noise, end = random.Random(0), bytes(1024)
def tar(images):
    return b"".join(member(name, png(3 * label, noise)) for name, label in images) + end
classes = (member(f"n0{c}.tar", tar((f"n0{c}_{i}.JPEG", c) for i in range(32))) for c in range(4))
Path("train.tar").write_bytes(b"".join(classes) + end)
Path("val.tar").write_bytes(tar((f"val_{i}.JPEG", i % 4) for i in range(16)))
Path("val.csv").write_text("".join(f"val_{i}.JPEG,n0{i % 4}\n" for i in range(16)))
EOF
}

# By the steps of docs/clusters.md, with a small net on one device.
check_job_script() {
    local job flags keys=("$root/configs/imagenet-resnet50.yaml" data.train=train.tar data.val=val.csv
        data.val_image_folder=val.tar model.arch=resnet8 model.width=0.25 data.val_resize=8 data.size=8
        batch.devices=1 batch.per_device=16)
    make_tars
    "$cohort" explain "${keys[@]}" --hosts 1 --cores 2 &>errors || fail "explain failed"
    mapfile -t flags < <(grep -Eo -e '--[a-z-]+=[0-9]+' errors)
    mpirun -np 2 "$cohort" train "${keys[@]}" run.dir=unbroken &>errors </dev/null ||
        fail "the unbroken job failed"
    job=$(submit "${flags[@]}" "$root/scripts/slurm-job.sh" train "${keys[@]}" run.dir=run)
    run_into_time_limit "$job" 1 run/checkpoint.h5
    grep -q "resuming after" output || fail "the job started afresh"
    cmp {unbroken,run}/checkpoint.h5 || fail "the job's checkpoint differs"
    echo "slurm-job.sh saved at its signal, was requeued, and ended as the unbroken job"
}

check_array_script() {
    local job file files=(base+seed-{0,1}/checkpoint.h5)
    echo "{base: job.yaml, seeds: [0, 1]}" >sweep.yaml
    "$cohort" sweep sweep.yaml "${KEYS[@]}" run.dir=whole &>errors || fail "the sweep failed"
    job=$(submit --array=0-1 "$root/scripts/slurm-array.sh" sweep.yaml "${KEYS[@]}" run.dir=array)
    run_into_time_limit "$job" 2 "${files[@]/#/array/}"
    for file in "${files[@]}"; do
        cmp {whole,array}/"$file" || fail "the array's $file differs"
    done
    echo "slurm-array.sh saved at its signal, was requeued, and ended as the unbroken sweep"

    job=$(submit --wait --array=0 --ntasks=2 "$root/scripts/slurm-array.sh" sweep.yaml \
        run.dir=pairs) || fail "an array of two-task jobs failed"
    echo "slurm-array.sh runs with several tasks in a job"
}

# The first argument has scancel's flags, and the others are the script and its arguments.
check_scancel() {
    local job
    rm -rf endless
    job=$(submit --array=0 --ntasks=1 "${@:2}" train.steps=1e6 run.dir=endless)
    await grep -rq images_per_second endless
    # shellcheck disable=SC2086
    scancel $1 "$job"
    await is_requeued "$job" 1
    grep -q stopped errors || fail "job $job did not stop at scancel's signal"
    scancel "$job"
    await queue_is_empty
    echo "${2##*/} saves at scancel $1"
}

# The first argument is a pattern that the output of the command in the others must match.
expect() {
    "${@:2}" &>errors </dev/null || true
    grep -q "$1" errors || fail "\`${*:2}\` did not say: $1"
}

check_srun() {
    local bench=("$cohort" bench job.yaml run.threads=auto --seconds 0 --json)
    # shellcheck disable=SC2016
    expect "both ran" srun -n1 bash -c \
        '"$0" explain job.yaml && "$0" inspect run/checkpoint.h5 && echo both ran' "$cohort"
    expect '"ranks": 2' srun -n2 --mpi="${SLURM_MPI_TYPE:-pmix}" "${bench[@]}"
    expect "or srun --mpi=pmix" env -u SLURM_MPI_TYPE srun -n2 "${bench[@]}"
    expect '"threads": 2' srun -n1 -c2 "${bench[@]}"
    submit --wait --ntasks=1 --cpus-per-task=2 "$root/scripts/slurm-job.sh" "${bench[@]:1}" >job
    expect '"threads": 2' cat output
    echo "srun runs several commands in a task, ranks with --mpi, and threads with -c"
}

unset OMP_NUM_THREADS OMPI_MCA_hwloc_base_binding_policy
printf '#!/bin/sh\necho $$ >>pids\nexec "%s" "$@"\n' "$cohort" >task
chmod +x task
start_slurm
check_job_script
check_array_script
check_srun
check_scancel "--batch --signal=USR1" "$root/scripts/slurm-job.sh" train job.yaml
check_scancel --signal=USR1 "$root/scripts/slurm-array.sh" sweep.yaml
rm -rf "$work"
