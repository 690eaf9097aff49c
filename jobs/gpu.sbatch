#!/usr/bin/env bash
# sbatch gpu.sbatch DECK [key=value ...] [--out DIR]
# One rank for each GPU. The cores beside it serve the measures, which run on the host.
# It starts the ranks with mpirun. DRIFTBACK_LAUNCHER=srun or "srun --mpi=pmix" chooses srun.
#SBATCH --job-name=driftback
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
exec driftback-job run "$@"
