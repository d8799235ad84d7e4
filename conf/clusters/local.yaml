# This machine, with a worker for each usable core. It is what a run does without --cluster.
scheduler: local
# jobs: 4                      # the number of workers
# options: {memory_limit: 2GB} # for each; by default they share the machine's memory
