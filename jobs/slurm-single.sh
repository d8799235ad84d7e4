#!/usr/bin/env bash
#SBATCH --job-name=bayesweep
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=02:00:00
#SBATCH --output=bayesweep-%j.log
#SBATCH --open-mode=append

# The whole run on one node, with a worker on each core. It submits no other job.
#
#   sbatch slurm-single.sh STUDY [options of bayesweep run]
#
# If its time runs out, submit it again: it goes on where it stopped.

# Load your environment here, such as: source ~/venv/bin/activate

exec bayesweep run "${1:?name a study}" --workers "$SLURM_CPUS_PER_TASK" "${@:2}"
