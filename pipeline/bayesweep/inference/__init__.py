"""From stored simulations to likelihoods and Bayes factors."""
