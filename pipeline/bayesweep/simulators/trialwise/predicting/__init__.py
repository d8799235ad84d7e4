"""What a fitted model says of each trial, and what it does when it plays alone."""
