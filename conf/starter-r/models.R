# A simulator takes its parameters, and returns a named list of statistics.
# Do not call set.seed() in it: bayesweep seeds R for each dataset.

same_rate <- function(rate, people) {
  statistics(rpois(people, rate))
}

own_rates <- function(rate, similarity, people) {
  rates <- rgamma(people, shape = similarity, scale = rate / similarity)
  statistics(rpois(people, rates))
}

statistics <- function(errors) {
  total <- sum(errors)
  list(total = total, dispersion = if (total > 0) var(errors) / mean(errors) else NA)
}
