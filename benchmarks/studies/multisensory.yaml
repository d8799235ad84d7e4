# Unity judgements of Acerbi, Dokka, Angelaki and Ma (2018). hard_posteriors.py gives the table.
data: {file: trials.csv, by: participant, responses: [response]}
models:
  fixed_criterion:
    simulator: models.py:FixedCriterion
    parameters:
      vest: &sd {prior: uniform, low: 0.5, high: 80}
      vis1: *sd
      vis2: *sd
      vis3: *sd
      lapse: {prior: uniform, low: 0.005, high: 0.5}
      kappa: {prior: uniform, low: 0.25, high: 180}
