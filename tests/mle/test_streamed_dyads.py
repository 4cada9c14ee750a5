"""Streamed tiles of dyads give the same results as stored rows."""

import pickle
import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import polyergm as pe
from polyergm.mle.independent import likelihood_factory, recession_directions
from polyergm.mle.independent.interior_certificate import verify_floored_interior
from polyergm.mle.independent.log_partition.streamed import StreamedLogPartition
from polyergm.mle.independent.sampling import dyad_sampler
from polyergm.models.binding import row_tiles
from polyergm.models.binding.row_builders import build_all_rows

NODE_COUNT = 24
FIRST_MODE_COUNT = 10


def enable_streaming(monkeypatch):
    monkeypatch.setattr(row_tiles, "MAX_STORED_STATES", 0)
    monkeypatch.setattr(row_tiles, "TILE_SIZE", 67)
    monkeypatch.setattr(likelihood_factory, "_START_SAMPLE_SIZE", 100)
    monkeypatch.setattr(likelihood_factory, "_MIN_START_SAMPLE_STRIDE", 1)
    monkeypatch.setattr(recession_directions, "_MAX_STREAMED_LP_ROWS", 150)
    monkeypatch.setattr(dyad_sampler, "_MERGED_BUCKET_COUNT", 4)


def draw_case(kind, pattern, seed=0):
    """Return ties, the model's options and the reader's options. Some nodes share a class."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=NODE_COUNT)
    x[-3:] = x[-4]
    group = np.arange(NODE_COUNT) % 3
    group[-3:] = group[-4]
    distances = np.abs(x[:, None] - x)
    is_tie = rng.random(distances.shape) < 0.4 * np.exp(-distances / 2)
    if pattern == "no mutual":
        is_tie &= ~is_tie.T
    elif pattern == "full groups":
        is_tie |= group[:, None] == group
    elif pattern == "separated":
        is_tie = distances < 0.5
    elif pattern == "quasi-separated":
        is_tie = np.where(group[:, None] == group, is_tie, distances < 0.5)
    is_pair = ~np.eye(NODE_COUNT, dtype=bool)
    columns = {"x": x, "g": group, "y": 2 * x, "date": 20240101 + np.rint(20 * x).astype(int)}
    columns["z"] = np.rint(4 * x).astype(int)
    attributes = {name: values.tolist() for name, values in columns.items()}
    options = {"nodes": range(NODE_COUNT), "attributes": attributes}
    if kind == "directed":
        options["directed"] = True
    else:
        is_pair = np.triu(is_pair)
    if kind == "bipartite":
        is_pair[FIRST_MODE_COUNT:] = is_pair[:, :FIRST_MODE_COUNT] = False
        rows, columns = range(FIRST_MODE_COUNT), range(FIRST_MODE_COUNT, NODE_COUNT)
        options["nodes"] = {"rows": rows, "columns": columns}
    model_options = {}
    if pattern == "forbidden":
        is_forbidden = is_pair & ~is_tie & (rng.random(is_tie.shape) < 0.2)
        model_options["forbidden"] = list(map(tuple, np.argwhere(is_forbidden).tolist()))
    return list(map(tuple, np.argwhere(is_tie & is_pair).tolist())), model_options, options


def fit_case(formula, kind, pattern):
    ties, model_options, options = draw_case(kind, pattern)
    return pe.fit(ties, pe.ERGM(formula, **model_options), extended=True, **options)


def collect_results(fit):
    blocks = [fit.params, fit.stderr, fit.expected]
    numbers = np.hstack([fit.loglik, *(value for block in blocks for value in block.values())])
    return numbers, (fit.verdict.location, fit.dimension, set(fit.verdict.face.fixed_units()))


@pytest.mark.parametrize(
    ("formula", "kind", "pattern", "location"),
    [
        ("edges + mutual + nodecov('x')", "directed", "random", "interior"),
        ("edges + mutual + absdiff('x')", "directed", "forbidden", "interior"),
        ("edges + mutual + absdiff('x')", "directed", "no mutual", "boundary"),
        ("edges + mutual + absdiff('x') + nodematch('g')", "directed", "full groups", "boundary"),
        ("edges + nodecov('x') + absdiff('x')", "undirected", "forbidden", "interior"),
        ("edges + nodecov('x') + nodecov('y')", "undirected", "random", "interior"),
        ("edges + nodecov('date')", "undirected", "random", "interior"),
        ("edges + absdiff('x')", "undirected", "separated", "boundary"),
        ("edges + absdiff('x') + nodematch('g')", "undirected", "quasi-separated", "interior"),
        ("edges + nodecov('x') + absdiff('x')", "bipartite", "forbidden", "interior"),
        ("edges + absdiff('x') + nodematch('g')", "bipartite", "full groups", "boundary"),
    ],
)
def test_streamed_fit_equals_stored_fit(monkeypatch, formula, kind, pattern, location):
    stored_fit = fit_case(formula, kind, pattern)
    expected_numbers, expected_face = collect_results(stored_fit)
    assert stored_fit.verdict.certificate.verify()
    enable_streaming(monkeypatch)
    fit = fit_case(formula, kind, pattern)
    assert isinstance(fit.maximum.likelihood.terms[0], StreamedLogPartition)
    numbers, face = collect_results(pickle.loads(pickle.dumps(fit)))
    assert fit.verdict.location == location
    assert face == expected_face
    np.testing.assert_allclose(numbers, expected_numbers, rtol=1e-6, atol=1e-9)
    assert fit.verdict.certificate.verify()
    assert stored_fit.verdict.certificate.verify()


@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
def test_tiles_contain_each_effective_row_once(monkeypatch, kind):
    def count_units(row_sets):
        counts = Counter()
        for rows in row_sets:
            masks = np.broadcast_to(rows.is_allowed, (rows.state_count, len(rows)))
            keys = map(tuple, np.vstack([rows.endpoints, masks]).T.tolist())
            for key, count in zip(keys, rows.unit_counts.tolist(), strict=True):
                counts[key] += count
        return dict(counts)

    partition = fit_case(
        "edges + absdiff('x')", kind, "forbidden"
    ).verdict.face.aggregated_statistic
    enable_streaming(monkeypatch)
    tiles = row_tiles.tile_all_rows(partition)
    assert len(tiles) > 1
    assert count_units(tiles) == count_units(build_all_rows(partition))


def test_streamed_statistic_outside_the_polytope_is_certified(monkeypatch):
    enable_streaming(monkeypatch)
    _, _, options = draw_case("undirected", "random")
    verdict = pe.diagnose({"edges": 3, "absdiff.x": 40}, pe.ERGM("edges + absdiff('x')"), **options)
    assert verdict.location == "outside"
    assert verdict.certificate.verify()


def test_streamed_linear_program_finds_a_separating_covariate(monkeypatch):
    enable_streaming(monkeypatch)
    monkeypatch.setattr(
        "polyergm.mle.independent.facial_reduction.round_newton_step", lambda *_: ()
    )
    _, _, options = draw_case("undirected", "random")
    z = options["attributes"]["z"]
    pairs = list(combinations(range(NODE_COUNT), 2))
    ties = [(i, j) for i, j in pairs if abs(z[i] - z[j]) < 3 + (i + j) % 2]
    verdict = pe.diagnose(ties, pe.ERGM("edges + absdiff('z') + nodecov('x')"), **options)
    assert verdict.location == "boundary"
    assert verdict.fixed == sum(abs(z[i] - z[j]) != 3 for i, j in pairs)


def test_streamed_floored_certificate_proves_an_interior_statistic(monkeypatch):
    enable_streaming(monkeypatch)
    fit = fit_case("edges + mutual + absdiff('x')", "directed", "random")
    assert verify_floored_interior(fit.maximum)


@pytest.mark.parametrize(
    ("formula", "kind", "pattern"),
    [
        ("edges + mutual + absdiff('x')", "directed", "forbidden"),
        ("edges + absdiff('x') + nodematch('g')", "undirected", "full groups"),
        ("edges + nodecov('x')", "bipartite", "random"),
    ],
)
def test_merged_buckets_sample_each_tie_with_its_probability(monkeypatch, formula, kind, pattern):
    enable_streaming(monkeypatch)
    fit, size = fit_case(formula, kind, pattern), 400
    frequencies = np.zeros((NODE_COUNT, NODE_COUNT))
    for network in fit.sample(size, rng=1):
        frequencies[network.tails, network.heads] += 1 / size
    pairs = list(combinations(range(NODE_COUNT), 2))
    if kind == "bipartite":
        pairs = [(i, j) for i, j in pairs if i < FIRST_MODE_COUNT <= j]
    errors = frequencies[*np.transpose(pairs)]
    probabilities = np.array([fit.probability(*pair) for pair in pairs])
    errors -= probabilities
    variances = probabilities * (1 - probabilities) / size
    assert (np.abs(errors) <= 5 * np.sqrt(variances) + 1e-9).all()
    assert abs(errors.sum()) < 4 * np.sqrt(variances.sum())


def test_streaming_takes_less_memory_than_the_design(monkeypatch):
    monkeypatch.setattr(row_tiles, "MAX_STORED_STATES", 0)
    monkeypatch.setattr(row_tiles, "TILE_SIZE", 4096)
    monkeypatch.setattr(likelihood_factory, "_START_SAMPLE_SIZE", 2000)
    rng, node_count = np.random.default_rng(0), 700
    ties = [(node, node + 1) for node in range(node_count - 1)]
    attributes = {"x": rng.normal(size=node_count)}
    model = pe.ERGM("edges + absdiff('x')")
    fit_case("edges + absdiff('x')", "undirected", "random")
    tracemalloc.start()
    try:
        pe.fit(ties, model, attributes=attributes)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 16 * node_count**2 / 2


def test_too_many_node_classes_raise_limit_error():
    attributes = {"x": np.arange(20_002)}
    with pytest.raises(pe.LimitError, match="20,000"):
        pe.diagnose(
            [(0, 1)], pe.ERGM("edges + nodecov('x')"), nodes=range(20_002), attributes=attributes
        )
