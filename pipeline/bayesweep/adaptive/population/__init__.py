"""A population's evidence and posterior, by importance sampling squared (Tran et al. 2013)."""
