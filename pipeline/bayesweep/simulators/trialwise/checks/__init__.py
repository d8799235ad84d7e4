"""Checks that stop a run before a trialwise model can give a wrong evidence."""
