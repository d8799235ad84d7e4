# Does guessing explain how many words each of six baboons learned?
#
# The counts are from Grainger et al. (2012), Science 336:245, Fig. 2. DAN learned 308 words, and
# is entered as 307, the length of the word list. The animals did 43,041 to 61,142 trials, while
# every simulated one does 50,000.
seed: 1
draws: 20000
models:
  guessing:
    simulator: bayesweep.experiments.baboons:rescorla_wagner
    parameters:
      alpha: {prior: uniform, low: 0, high: 0.3}
      beta: {prior: uniform, low: 0, high: 0.3}
      guess: {prior: uniform, low: 0, high: 1}
      criterion: response
      trials: 50000
  no_guessing:
    simulator: bayesweep.experiments.baboons:rescorla_wagner
    parameters:
      alpha: {prior: uniform, low: 0, high: 0.3}
      beta: {prior: uniform, low: 0, high: 0.3}
      guess: 0
      criterion: response
      trials: 50000
observed: baboons-guessing.csv
statistics:
  words_learned: {label: Words learned}
