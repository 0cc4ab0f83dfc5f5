#!/bin/bash
# A training or a sweep as one Slurm job, which saves before its time limit and requeues itself:
#   sbatch scripts/slurm-job.sh train CONFIG [KEY=VALUE...]
#   sbatch --ntasks=32 scripts/slurm-job.sh sweep SWEEP [KEY=VALUE...]
# COHORT names the program, if it is not on the PATH.
#SBATCH --job-name=cohort
#SBATCH --ntasks=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# With --cpus-per-task a rank has that many threads, which mpirun would bind to a single core.
launcher=(mpirun -np "$SLURM_NTASKS")
((${SLURM_CPUS_PER_TASK:-1} == 1)) || launcher+=(--bind-to none)

# Slurm signals this shell, which runs a trap only while it waits. mpirun tells the ranks.
"${launcher[@]}" "${COHORT:-cohort}" "$@" &
job=$!
trap 'signalled=true; kill -USR1 "$job"' USR1
signalled=true
while $signalled; do
    signalled=false
    wait "$job"
    status=$?
done

if [ "$status" -eq 75 ]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
