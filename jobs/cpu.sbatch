#!/usr/bin/env bash
# sbatch cpu.sbatch DECK [key=value ...] [--out DIR]
# It starts the ranks with mpirun. DRIFTBACK_LAUNCHER=srun or "srun --mpi=pmix" chooses srun.
#SBATCH --job-name=driftback
#SBATCH --ntasks=128
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec driftback-job run "$@"
