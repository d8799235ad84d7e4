# Did two outbreaks of influenza in Tecumseh, Michigan, spread alike? (Toni and Stumpf 2010)
# The exact Bayes factor of `same` over `different` is 77.3.
seed: 1
draws: 1000
adaptive: 14000

models:
  same:
    simulator: bayesweep.experiments.influenza:same
    parameters:
      qc: &unit {prior: uniform, low: 0, high: 1}  # the chance of escaping the community
      qh: *unit  # and each infected housemate
  different:
    simulator: bayesweep.experiments.influenza:different
    parameters: {qc_1977: *unit, qh_1977: *unit, qc_1980: *unit, qh_1980: *unit}

# Households with 0, 1, 2, ... members infected, by their susceptible members. The counts are those
# of Addy, Longini and Haber (1991), from a transcription that was not checked against the paper.
observed:
  size_1_in_1977: [66, 13]
  size_2_in_1977: [87, 14, 4]
  size_3_in_1977: [25, 15, 4, 4]
  size_4_in_1977: [22, 9, 9, 3, 1]
  size_5_in_1977: [4, 4, 1, 1, 1, 0]
  size_1_in_1980: [44, 10]
  size_2_in_1980: [62, 13, 9]
  size_3_in_1980: [47, 8, 2, 3]
  size_4_in_1980: [38, 11, 7, 5, 1]
  size_5_in_1980: [9, 5, 3, 1, 0, 1]
