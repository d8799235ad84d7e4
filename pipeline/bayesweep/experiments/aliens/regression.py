"""Logistic regression with random intercepts, and standard errors that hold."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse, special
from statsmodels.genmod.bayes_mixed_glm import BayesMixedGLMResults, BinomialBayesMixedGLM


class NoEstimate(Exception):
    """The trials cannot answer a test. The message says why."""


def mixed_logistic(
    outcome: pd.Series, predictors: pd.DataFrame, groups: Sequence[pd.Series]
) -> pd.DataFrame:
    """Fit the regression, and return each predictor's `estimate` in log odds and its `se`.

    Each of `groups` gets random intercepts; the first is the participant. The estimates are means
    of a variational posterior. Its standard deviations are far too small when participants differ
    in their slopes, or the predictors correlate, so `se` comes from a sandwich over participants.
    """
    if outcome.nunique() < 2:
        raise NoEstimate("every trial has the same outcome")
    scale = predictors.std().to_numpy()
    centred = (predictors - predictors.mean()).to_numpy(dtype=float)
    if np.linalg.matrix_rank(centred) < len(scale):
        raise NoEstimate("the predictors do not vary separately")
    fixed = np.column_stack([np.ones(len(outcome)), centred / scale])
    indicators = [_indicators(group) for group in groups]
    group_of = np.repeat(range(len(groups)), [each.shape[1] for each in indicators])
    random = sparse.hstack(indicators, format="csr")
    model = BinomialBayesMixedGLM(outcome.to_numpy(dtype=float), fixed, random, group_of)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "VB fitting did not converge")
        # A given start, since statsmodels would otherwise draw one.
        fit = model.fit_vb(
            sd=np.full(model.k_fep + model.k_vcp + model.k_vc, 0.5), fit_method="L-BFGS-B"
        )
    if not fit.optim_retvals.success:
        raise NoEstimate("the regression did not converge")
    errors = _sandwich(fit, indicators[0])
    found = {"estimate": fit.fe_mean[1:] / scale, "se": errors[1:] / scale}
    return pd.DataFrame(found, index=predictors.columns)


def _indicators(group: pd.Series) -> sparse.csr_matrix:
    codes = pd.factorize(group, sort=True)[0]
    return sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _sandwich(fit: BayesMixedGLMResults, participants: sparse.csr_matrix) -> np.ndarray:
    """Return the fixed effects' standard errors, from how far each participant pulls them."""
    model, count = fit.model, participants.shape[1]
    fixed, own = model.k_fep, slice(model.k_fep, model.k_fep + count)
    design = sparse.hstack([sparse.csr_matrix(model.exog), model.exog_vc], format="csr")
    chance = special.expit(design @ np.r_[fit.fe_mean, fit.vc_mean])
    precision = np.r_[np.full(fixed, model.fe_p**-2), np.exp(-2 * fit.vcp_mean[model.ident])]
    information = (design.T @ sparse.diags(chance * (1 - chance)) @ design).toarray()
    bread = np.linalg.solve(information + np.diag(precision), np.eye(len(precision), fixed))

    scores = (participants.T @ sparse.diags(model.endog - chance) @ design).toarray()
    scores[:, own] = 0  # a participant's own intercept is in balance with its prior
    between = count * (scores @ bread).var(axis=0, ddof=1)
    # Intercepts that all participants share, such as a block's, do not average out over them.
    shared = precision[own.stop :] @ bread[own.stop :] ** 2
    return np.sqrt(between + shared)
