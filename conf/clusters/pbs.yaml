# A PBS cluster. Copy this file to edit it: bayesweep init pbs
# The options are dask-jobqueue's. Those left out come from your jobqueue.yaml, if you have one.
scheduler: pbs
jobs: 10  # at most so many at once
options:
  cores: 1  # a job runs a worker on each of its cores
  memory: 2GB  # for the whole job
  walltime: "01:00:00"  # a job that runs out is replaced
  # queue: workq
  # account: my-project
  # interface: ib0
  # job_script_prologue: [module load python]
  # job_extra_directives: [-m n]
driver:  # the job that `bayesweep submit` makes
  memory: 4GB
  walltime: "02:00:00"  # it submits itself again when this nears
