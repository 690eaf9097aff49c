#!/usr/bin/env bash
# sbatch --array=0-2 sweep.sbatch DECK reverse.steps 10 100 1000
# Task i runs the deck with the key set to the i-th value, in a folder of runs/ that is named after both.
# It starts the ranks with mpirun. DRIFTBACK_LAUNCHER=srun or "srun --mpi=pmix" chooses srun.
#SBATCH --job-name=driftback
#SBATCH --ntasks=16
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

deck=$1 key=$2 values=("${@:3}")
value=${values[${SLURM_ARRAY_TASK_ID:?pass --array to sbatch}]:?there are more tasks than values}
exec driftback-job run "$deck" "$key=$value"
