# Fifteen workers on this machine, as in the baboon paper.
scheduler: local
jobs: 15
options:
  memory_limit: 2GB  # for each; a fifteenth of a laptop would be too little
