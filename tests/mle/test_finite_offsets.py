"""A finite offset is a base measure: it enters the fit and the samples, and not the verdict."""

import warnings
from functools import partial
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.special import expit, logsumexp

import polyergm as pe
from polyergm.models.binding import row_tiles

NODE_COUNT = 14
GROUPS = np.arange(NODE_COUNT) % 3
VALUES = (np.arange(NODE_COUNT) ** 2 % 17) / 4
OPTIONS = {"nodes": range(NODE_COUNT), "attributes": {"a": GROUPS, "x": VALUES}}
PAIRS = list(combinations(range(NODE_COUNT), 2))
TIES = [(i, j) for i, j in PAIRS if (i * j + i + 2 * j) % 7 < 2]
ARCS = [(i, j) for i, j in permutations(range(NODE_COUNT), 2) if (i * j + i * i + j) % 5 < 1]
TAILS, HEADS = np.transpose(PAIRS)
IS_MATCH = GROUPS[TAILS] == GROUPS[HEADS]
DISTANCES = np.abs(VALUES[TAILS] - VALUES[HEADS])
IS_TIE = np.array([pair in TIES for pair in PAIRS])
FORMULA = "edges + absdiff('x') + offset(nodematch('a'))"


@pytest.fixture(params=["stored", "streamed"], autouse=True)
def select_row_storage(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(row_tiles, "MAX_STORED_STATES", 0)
        monkeypatch.setattr(row_tiles, "TILE_SIZE", 32)


def fit_logistic_regression(design, response, offset):
    """Return the estimates, standard errors, log-likelihood and means, by Newton's method."""
    params = np.zeros(design.shape[1])
    for _ in range(40):
        means = expit(design @ params + offset)
        information = design.T * (means * (1 - means)) @ design
        params += np.linalg.solve(information, design.T @ (response - means)).clip(-1, 1)
    loglik = np.log(np.where(response, means, 1 - means)).sum()
    return params, np.sqrt(np.linalg.inv(information).diagonal()), loglik, means


def assert_fit_matches(fit, names, expected):
    params, stderr, loglik, *_ = expected
    np.testing.assert_allclose([fit.params[name] for name in names], params, atol=1e-6)
    np.testing.assert_allclose([fit.stderr[name] for name in names], stderr, rtol=1e-3)
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)


@pytest.mark.parametrize(
    ("offset_terms", "coefficients", "offset"),
    [
        ("offset(nodematch('a'))", [0.5], 0.5 * IS_MATCH),
        (
            "offset(nodematch('a', diff=TRUE))",
            [1, -2, 0.5],
            np.array([1, -2, 0.5])[GROUPS[TAILS]] * IS_MATCH,
        ),
        (
            "offset(nodecov('x')) + offset(nodematch('a'))",
            [-0.3, 2],
            2 * IS_MATCH - 0.3 * (VALUES[TAILS] + VALUES[HEADS]),
        ),
        (
            "offset(sociality)",
            np.arange(1, NODE_COUNT) % 4 / 3,
            (TAILS % 4 + HEADS % 4) / 3,
        ),
    ],
)
def test_fit_equals_logistic_regression_with_an_offset(offset_terms, coefficients, offset):
    model = pe.ERGM(f"edges + absdiff('x') + {offset_terms}", offset_coef=coefficients)
    fit = pe.fit(TIES, model, **OPTIONS)
    expected = fit_logistic_regression(np.c_[np.ones(len(PAIRS)), DISTANCES], IS_TIE, offset)
    assert_fit_matches(fit, ["edges", "absdiff.x"], expected)
    np.testing.assert_allclose([fit.probability(*pair) for pair in PAIRS], expected[3])
    assert fit.expected["edges"] == pytest.approx(len(TIES))
    assert fit.dimension == 2
    assert fit.verdict.certificate.verify()


def test_directed_fit_equals_statnet():
    model = pe.ERGM("edges + absdiff('x') + offset(nodecov('x'))", offset_coef=[-0.3])
    fit = pe.fit(ARCS, model, directed=True, **OPTIONS)
    # The estimates, standard errors and logLik of R's ergm 4.12.
    expected = [-0.548598962, -0.006399758], [0.385003, 0.179970], -79.500858981
    assert_fit_matches(fit, ["edges", "absdiff.x"], expected)


def test_per_node_parameters_are_fitted_with_an_offset():
    model = pe.ERGM("sociality(nodes=TRUE) + offset(nodematch('a'))", offset_coef=[0.7])
    ties = [(i, j) for i, j in PAIRS if (i, j) in TIES or j == i + 1]
    fit = pe.fit(ties, model, **OPTIONS)
    response = np.array([pair in ties for pair in PAIRS])
    design = np.eye(NODE_COUNT)[TAILS] + np.eye(NODE_COUNT)[HEADS]
    params, stderr, loglik, _ = fit_logistic_regression(design, response, 0.7 * IS_MATCH)
    assert_fit_matches(fit, ["sociality"], ([params], [stderr], loglik))


def test_mutual_offset_gives_the_multinomial_likelihood():
    model = pe.ERGM("edges + offset(mutual)", offset_coef=[1.5])
    fit = pe.fit(ARCS, model, directed=True, **OPTIONS)
    logits = fit.params["edges"] * np.array([0, 1, 1, 2]) + [0, 0, 0, 1.5]
    log_probabilities = logits - logsumexp(logits)
    states = [((i, j) in ARCS) + 2 * ((j, i) in ARCS) for i, j in PAIRS]
    assert np.exp(log_probabilities) @ [0, 1, 1, 2] * len(PAIRS) == pytest.approx(len(ARCS))
    assert fit.loglik == pytest.approx(log_probabilities[states].sum())


def test_extended_fit_omits_the_offset_of_fixed_ties():
    ties = [pair for pair, is_tie in zip(PAIRS, IS_TIE | IS_MATCH, strict=True) if is_tie]
    model = pe.ERGM("edges + nodematch('a') + offset(absdiff('x'))", offset_coef=[-0.4])
    fit = pe.fit(ties, model, extended=True, **OPTIONS)
    is_free = ~IS_MATCH
    design = np.ones((is_free.sum(), 1))
    expected = fit_logistic_regression(design, IS_TIE[is_free], -0.4 * DISTANCES[is_free])
    assert_fit_matches(fit, ["edges"], expected)
    assert fit.params["nodematch.a"] == np.inf


def test_missing_pairs_and_several_networks_enter_the_loglik():
    model = pe.ERGM(FORMULA, offset_coef=[0.5], missing=PAIRS[:20])
    with pytest.warns(UserWarning, match="Dropped"):
        fit = pe.fit([TIES, TIES[::2]], model, **OPTIONS)
    response = np.r_[IS_TIE[20:], [pair in TIES[::2] for pair in PAIRS[20:]]]
    design = np.tile(np.c_[np.ones(len(PAIRS)), DISTANCES][20:], (2, 1))
    expected = fit_logistic_regression(design, response, np.tile(0.5 * IS_MATCH[20:], 2))
    assert_fit_matches(fit, ["edges", "absdiff.x"], expected)


@pytest.mark.parametrize("coefficient", [-np.inf, np.inf])
def test_finite_offset_combines_with_an_infinite_one(coefficient):
    response = np.where(IS_MATCH, coefficient > 0, IS_TIE)
    ties = [pair for pair, is_tie in zip(PAIRS, response, strict=True) if is_tie]
    formula = "edges + offset(absdiff('x')) + offset(nodematch('a'))"
    with warnings.catch_warnings(action="ignore"):
        fit = pe.fit(ties, pe.ERGM(formula, offset_coef=[-0.4, coefficient]), **OPTIONS)
    is_free = ~IS_MATCH
    design = np.ones((is_free.sum(), 1))
    expected = fit_logistic_regression(design, IS_TIE[is_free], -0.4 * DISTANCES[is_free])
    assert_fit_matches(fit, ["edges"], expected)


def test_fit_reports_the_fixed_coefficient():
    fit = pe.fit(TIES, pe.ERGM(FORMULA, offset_coef=[0.5]), **OPTIONS)
    assert fit.params["offset(nodematch.a)"] == 0.5
    assert "offset(nodematch.a) = 0.5" in fit.summary()


def test_conditional_inference_and_release_refuse_an_offset():
    model = pe.ERGM("edges + offset(nodematch('a'))", offset_coef=[0.5])
    for function in (pe.Fiber, pe.exact_test, partial(pe.release, epsilon=1)):
        with pytest.raises(pe.InputError, match="offset"):
            function(TIES, model, **OPTIONS)


@pytest.mark.parametrize("coefficient", [-1e6, -800, 800])
def test_extreme_offset_does_not_change_the_verdict(coefficient):
    verdict = pe.diagnose(TIES, pe.ERGM(FORMULA, offset_coef=[coefficient]), **OPTIONS)
    assert verdict.location == "interior"
    assert verdict.certificate.verify()


@pytest.mark.parametrize("coefficient", [-800, -40, 40, 800])
def test_large_constant_offset_shifts_the_estimates(coefficient):
    options = OPTIONS | {"attributes": {"a": GROUPS, "one": np.ones(NODE_COUNT)}}
    model = pe.ERGM("edges + nodematch('a') + offset(nodematch('one'))", offset_coef=[coefficient])
    fit = pe.fit(TIES, model, **options)
    plain_fit = pe.fit(TIES, pe.ERGM("edges + nodematch('a')"), **options)
    assert fit.params["edges"] == pytest.approx(plain_fit.params["edges"] - coefficient)
    assert fit.loglik == pytest.approx(plain_fit.loglik)


def test_sample_and_simulate_draw_with_the_offset():
    model = pe.ERGM(FORMULA, offset_coef=[2])
    fit, size = pe.fit(TIES, model, **OPTIONS), 300
    probabilities = expit(fit.params["edges"] + fit.params["absdiff.x"] * DISTANCES + 2 * IS_MATCH)
    expected = probabilities[IS_MATCH].sum()
    simulated = pe.simulate(model, fit.params, size=size, rng=2, **OPTIONS)
    for networks in (fit.sample(size, rng=1), simulated):
        counts = [(GROUPS[network.tails] == GROUPS[network.heads]).sum() for network in networks]
        assert np.mean(counts) == pytest.approx(expected, abs=4 * np.sqrt(expected / size))


def test_loglik_without_ties_states_the_omitted_constant():
    model = pe.ERGM(FORMULA, offset_coef=[0.5])
    fit = pe.fit(TIES, model, **OPTIONS)
    blocks = {"edges": len(TIES), "absdiff.x": DISTANCES[IS_TIE].sum()}
    statistic_fit = pe.fit(blocks, model, **OPTIONS)
    assert statistic_fit.loglik == pytest.approx(fit.loglik - 0.5 * (IS_TIE & IS_MATCH).sum())
    assert "omits the observed value of the offset" in " ".join(statistic_fit.summary().split())
    assert "omits" not in fit.summary()
