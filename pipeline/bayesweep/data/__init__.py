"""From users' tables to observed datasets, participants and trials."""
