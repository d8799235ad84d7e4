"""Baboons learning to tell words from nonwords (Grainger et al., 2012, Science 336:245).

The model is that of Geirhos, Grethen, Künstle, Mahlke, Maier, Saar and Weller, "Simulation of
Grainger et al. (2012) with Rescorla Wagner equations" (University of Tübingen).
"""

from bayesweep.experiments.baboons.simulator import rescorla_wagner

__all__ = ["rescorla_wagner"]
