#!/usr/bin/env bash
#PBS -N bayesweep
#PBS -l select=1:ncpus=1:mem=4gb
#PBS -l walltime=02:00:00
#PBS -j oe
#PBS -V

# A driver that submits worker jobs of its own, as the profile describes them.
#
#   STUDY=study.yaml PROFILE=pbs.yaml qsub pbs-driver.sh
#
# If its time runs out, submit it again: it goes on where it stopped.
# On Torque, which ignores select=, write nodes=1:ppn=1,mem=4gb in its place above.

cd "${PBS_O_WORKDIR:-.}" || exit
export PATH="${PBS_O_PATH:-$PATH}" # the login shell may have overwritten it

# Load your environment here, such as: source ~/venv/bin/activate

exec bayesweep run "${STUDY:?name a study}" --cluster "${PROFILE:?name a profile}"
