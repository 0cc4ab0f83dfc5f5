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

# srun does not inherit sbatch's --cpus-per-task.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}
# Several tasks need srun's --mpi, which may have no default. For MPICH set SLURM_MPI_TYPE=pmi2.
if ((${SLURM_NTASKS:-1} > 1)) && scontrol show config | grep -qE '^MpiDefault += (none|\(null\))'; then
    export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi
srun "${COHORT:-cohort}" sweep "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
status=$?

if [ "$status" -eq 75 ]; then
    exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
