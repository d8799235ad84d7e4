# The Iowa gambling task of Busemeyer and Stout (2002). hard_posteriors.py gives the table.
data: {file: busemeyer.csv, by: participant, responses: [choice], outcomes: [win, loss]}
models:
  expectancy_valence:
    simulator: models.py:ExpectancyValence
    parameters:
      w: &unit {prior: uniform, low: 0, high: 1}
      a: *unit
      c: {prior: uniform, low: -2, high: 2}
