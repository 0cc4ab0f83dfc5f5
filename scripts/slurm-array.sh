#!/bin/bash
# A sweep as a Slurm job array. Each job trains its share of the runs, saves before its time limit
# and requeues itself. Number the jobs from 0, without gaps:
#   sbatch --array=0-15 scripts/slurm-array.sh SWEEP [KEY=VALUE...]
# COHORT names the program, if it is not on the PATH.
#SBATCH --job-name=cohort-sweep
#SBATCH --array=0-7
#SBATCH --ntasks=1
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# srun does not inherit sbatch's --cpus-per-task, and may have no default for --mpi.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}
((${SLURM_NTASKS:-1} == 1)) || export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
srun "${COHORT:-cohort}" sweep "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
status=$?

if [ "$status" -eq 75 ]; then
    exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
