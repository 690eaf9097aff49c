#!/usr/bin/env bash
# sbatch cpu.sbatch DECK [key=value ...] [--out DIR]
#SBATCH --job-name=driftback
#SBATCH --ntasks=128
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

exec driftback-job mpirun --quiet driftback run "$@"
