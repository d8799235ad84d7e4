"""Importance sampling of a trialwise model's likelihood, in rounds. See docs/methods.md."""
