#!/usr/bin/env bash
#PBS -N bayesweep
#PBS -l select=1:ncpus=8:mem=16gb
#PBS -l walltime=02:00:00
#PBS -j oe
#PBS -V

# The whole run on one node, with a worker on each core. It submits no other job.
#
#   STUDY=study.yaml qsub pbs-single.sh
#
# If its time runs out, submit it again: it goes on where it stopped.
# On Torque, which ignores select=, write nodes=1:ppn=8,mem=16gb in its place above.

cd "${PBS_O_WORKDIR:-.}" || exit
export PATH="${PBS_O_PATH:-$PATH}" # the login shell may have overwritten it

# Load your environment here, such as: source ~/venv/bin/activate

exec bayesweep run "${STUDY:?name a study}" --workers "${NCPUS:-${PBS_NUM_PPN:-1}}"
