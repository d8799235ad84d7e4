"""The classifier two-sample test of Lueckmann et al. (2021): 0.5 is perfect.

python c2st.py TRUE.npy OURS.npy FOLDS, where FOLDS says how many of the five are run.
"""

import sys

import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

true, ours = map(np.load, sys.argv[1:3])
draws = ((np.vstack([true, ours]) - true.mean(axis=0)) / true.std(axis=0)).astype(np.float32)
network = MLPClassifier((10 * true.shape[1],) * 2, max_iter=10_000, random_state=1)
folds = list(KFold(5, shuffle=True, random_state=1).split(draws))[: int(sys.argv[3])]
print(cross_val_score(network, draws, np.arange(len(draws)) < len(true), cv=folds).mean())
