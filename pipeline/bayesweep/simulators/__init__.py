"""Calling users' simulators, safely and repeatably."""
