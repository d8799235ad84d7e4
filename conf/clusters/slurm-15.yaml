# Fifteen one-core SLURM jobs, as many cores as the baboon paper used.
# The options are dask-jobqueue's. Those left out come from your jobqueue.yaml, if you have one.
scheduler: slurm
jobs: 15  # at most so many at once
options:
  cores: 1  # a job runs a worker on each of its cores
  memory: 1GiB  # for the whole job
  walltime: "01:00:00"  # a job that runs out is replaced
  # queue: short
  # account: my-project
  # interface: ib0
  # job_script_prologue: [module load python]
  # job_extra_directives: [--qos=normal]
driver:  # the job that `bayesweep submit` makes
  memory: 4GB
  walltime: "02:00:00"  # it submits itself again when this nears
