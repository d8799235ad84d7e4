"""What a model's datasets say about one statistic near one value."""
