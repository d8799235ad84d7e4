# yaml-language-server: $schema=study.schema.json
# Do 20 waiting times come from a process of one stage, or of two?
seed: 1
draws: 500

models:
  one_stage:
    # Quote each word that has braces. For a compiled program, begin with ./its-name.
    simulator: &program
      command: [python3, simulate.py, "{speed}", "{stages}", "{seed}"]
    parameters:
      speed: {prior: loguniform, low: 0.2, high: 5}
      stages: 1
  two_stages:
    simulator: *program
    parameters:
      speed: {prior: loguniform, low: 0.2, high: 5}
      stages: 2

# A row for each observed dataset, and a column for each statistic.
observed: observed.csv

statistics:
  mean: {label: Mean waiting time}
  variation: {label: Standard deviation over mean}
