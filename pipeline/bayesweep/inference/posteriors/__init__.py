"""The parameters that fit an observed dataset."""
