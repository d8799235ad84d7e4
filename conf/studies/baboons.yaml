# How words learned and accuracy depend on the two learning rates: the sweep of Geirhos et al.,
# "Simulation of Grainger et al. (2012) with Rescorla Wagner equations", in two readings.
#
# It runs on stand-in word lists. To use your own, one string a line, add to each model:
#   words: {file: words.txt}
#   nonwords: {file: nonwords.txt}
seed: 1
draws: 1
models:
  response:  # a word is learned when 80% of the responses to it are right, as the paper has it
    simulator: bayesweep.experiments.baboons:rescorla_wagner
    parameters:
      alpha: {grid: {start: 0.02, stop: 0.3, num: 15}}
      beta: {grid: {start: 0.02, stop: 0.3, num: 15}}
      guess: 0.65
      criterion: response
      trials: 50000
      curve_points: 20
    where: alpha <= beta  # only their product matters
  prediction:  # ... when 80% of the model's predictions are, before any guessing
    simulator: bayesweep.experiments.baboons:rescorla_wagner
    parameters:
      alpha: {grid: {start: 0.02, stop: 0.3, num: 15}}
      beta: {grid: {start: 0.02, stop: 0.3, num: 15}}
      guess: 0.65
      criterion: prediction
      trials: 50000
      curve_points: 20
    where: alpha <= beta
statistics:
  words_learned: {label: Words learned}
  accuracy: {label: Accuracy}
  word_accuracy: {label: Accuracy on words}
  nonword_accuracy: {label: Accuracy on nonwords}
  presentations_per_word: {label: Presentations per learned word}
