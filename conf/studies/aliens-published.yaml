# Eckstein & Collins (2020), PNAS 117(47), doi:10.1073/pnas.1912330117, as the authors' public
# analysis has it. `aliens` follows the paper's text, which differs in four settings.
seed: 1
draws: 50000

models:
  flat:
    simulator: bayesweep.experiments.aliens:flat
    parameters:
      alpha: {prior: uniform, low: 0, high: 1}
      beta: {prior: uniform, low: 1, high: 20}
      forget: {prior: uniform, low: 0, high: 1}
      q_init: 1.2
      reward_noise: 0.05
      hidden_start: remembered
      test_rules: published
  hierarchical:
    simulator: bayesweep.experiments.aliens:hierarchical
    parameters:
      alpha: {prior: uniform, low: 0, high: 1}
      beta: {prior: uniform, low: 1, high: 20}
      forget: {prior: uniform, low: 0, high: 1}
      alpha_ts: {prior: uniform, low: 0, high: 1}
      beta_ts: {prior: uniform, low: 1, high: 20}
      forget_ts: {prior: uniform, low: 0, high: 1}
      q_init: 1.2
      reward_noise: 0.05
      hidden_start: remembered
      test_rules: published
  bayesian:
    simulator: bayesweep.experiments.aliens:bayesian
    parameters:
      alpha: {prior: uniform, low: 0, high: 1}
      beta: {prior: uniform, low: 1, high: 20}
      forget: {prior: uniform, low: 0, high: 1}
      beta_ts: {prior: uniform, low: 1, high: 20}
      forget_ts: {prior: uniform, low: 0, high: 1}
      hidden_start: remembered
      test_rules: published

# The main sample's means, measured from the figures in the authors' notebooks: good to about 0.003.
observed:
  switch_accuracy: 0.308
  perseveration: 0.412
  reactivation_slope: 0.132
  context_preference: 0.612
  stimulus_preference: 0.545
  preference_gap: 0.067
  novel_no_task_set: 0.127
  novel_high_minus_low: 0.067
  task_set_value_effect: 0.028
  action_value_effect: 0.189

# `preference_gap` is the difference of the two preferences, and adds nothing to them jointly.
joint: true

statistics:
  switch_accuracy: {label: Accuracy after a context switch, tail: lower}
  perseveration: {label: Perseveration, tail: upper}
  reactivation_slope: {label: Task-set reactivation, tail: upper}
  context_preference: {label: Better context chosen, tail: upper}
  stimulus_preference: {label: Better stimulus chosen, tail: upper}
  preference_gap: {label: Context minus stimulus preference, tail: upper}
  novel_no_task_set: {label: Novel choices in no task-set, tail: lower}
  novel_high_minus_low: {label: Novel choices of high minus low task-set, tail: upper}
  task_set_value_effect: {label: Effect of task-set value, tail: upper}
  action_value_effect: {label: Effect of action value, tail: upper}
  learning_accuracy: {label: Accuracy while learning}
  hidden_accuracy: {label: Accuracy with hidden contexts}

report:
  panels:
    - bayesweep.experiments.aliens.panels:example_draws
    - bayesweep.experiments.aliens.panels:example_statistics
    - bayesweep.experiments.aliens.panels:example_behaviour
