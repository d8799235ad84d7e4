"""What a study means: its code and files found, and how it differs from a run folder."""
