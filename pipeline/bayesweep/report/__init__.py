"""Figures, the HTML page, and the tables printed in a terminal."""
