#!/usr/bin/env bash
#SBATCH --job-name=bayesweep
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=02:00:00
#SBATCH --output=bayesweep-%j.log
#SBATCH --open-mode=append

# A driver that submits worker jobs of its own, as the profile describes them.
#
#   sbatch slurm-driver.sh STUDY PROFILE [options of bayesweep run]
#
# If its time runs out, submit it again: it goes on where it stopped.

# Load your environment here, such as: source ~/venv/bin/activate

exec bayesweep run "${1:?name a study}" --cluster "${2:?name a profile}" "${@:3}"
