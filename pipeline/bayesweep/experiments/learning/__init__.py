"""The learning study: 27 people chose between options, and saw what both paid.

The bundled `learning.csv` is the data of Fontanesi, Gluth, Spektor and Rieskamp (2019), "A
reinforcement learning diffusion decision model for value-based decisions", Psychonomic Bulletin &
Review 26. It comes from the first author's `rlssm` package, under the MIT licence beside it, with
columns renamed and times rounded to milliseconds. The models are ours, not that paper's.
"""
