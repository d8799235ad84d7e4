"""What takes several statistics at once: joint factors, recovery, fit and posteriors."""
