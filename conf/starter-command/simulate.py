"""Stands in for your program, which may be in any language.

It gets its parameters and a seed as arguments, and prints statistics as JSON or as a table.
Take every random number from that seed, so that a run can be repeated and resumed.
"""

import json
import random
import sys

speed, stages, seed = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
random.seed(seed)
times = [sum(random.expovariate(stages * speed) for _ in range(stages)) for _ in range(20)]
mean = sum(times) / len(times)
sd = (sum((time - mean) ** 2 for time in times) / (len(times) - 1)) ** 0.5
print(json.dumps({"mean": mean, "variation": sd / mean}))
