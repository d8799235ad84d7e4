"""The likelihood of several statistics, as a chain of regressions. See docs/methods.md."""
