"""Where workers come from: this machine, SLURM or PBS."""
