# yaml-language-server: $schema=study.schema.json
# Does the Nile's level drift, or does it hold still between rare jumps?
# nile.csv is the yearly flow at Aswan in 10^8 m³ (Cobb 1978), from statsmodels. To show how they are
# handled, every other year before 1890 is left out, the 1930s are blank, and the 1970s are added.
seed: 1

data:
  file: nile.csv
  order: year
  responses: [flow]
  no_response: skip  # an empty cell was not measured. Those at the end are forecast

models:
  drifting:
    simulator: models.py:Drifting
    parameters:
      noise: &noise {prior: loguniform, low: 30, high: 300}
      drift: {prior: loguniform, low: 5, high: 200}
  jumping:
    simulator: models.py:Jumping
    parameters:
      noise: *noise
      rate: {prior: loguniform, low: 0.005, high: 0.2}
