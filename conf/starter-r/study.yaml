# yaml-language-server: $schema=study.schema.json
# Do all 30 people make errors at one rate, or does each have a rate of their own?
seed: 1
draws: 20_000

models:
  same_rate:
    simulator: models.R:same_rate
    parameters:
      rate: {prior: uniform, low: 0.5, high: 8}
      people: 30
  own_rates:
    simulator: models.R:own_rates
    parameters:
      rate: {prior: uniform, low: 0.5, high: 8}
      similarity: {prior: loguniform, low: 0.5, high: 20}
      people: 30

# A row for each observed dataset, and a column for each statistic.
observed: observed.csv

statistics:
  total: {label: Errors in all}
  dispersion: {label: Variance over mean, tail: upper}
