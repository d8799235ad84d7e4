"""Models that follow a participant trial by trial, and the likelihood of all those trials."""
