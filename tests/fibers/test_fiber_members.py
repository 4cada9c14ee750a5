"""Fibers are counted, enumerated and sampled correctly, against brute force on small networks."""

from collections import Counter, defaultdict
from itertools import combinations, permutations, product
from math import comb, factorial, prod
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pytest
from oracles.custom_models import InsideOutside, Upward
from oracles.enumeration import (
    build_attributes,
    compute_formula_statistic,
    compute_p1_statistic,
    count_incidences,
    iter_all_graphs,
    iter_subsets,
)
from scipy.cluster.hierarchy import DisjointSet
from scipy.stats import chi2, chisquare

import polyergm as pe
from polyergm.fibers.samplers import selection
from polyergm.fibers.samplers.base import ChainState
from polyergm.models import sufficient_statistic


def to_hashable(member):
    if isinstance(member, np.ndarray):
        return tuple(member.ravel().tolist())
    if member.counts is not None:
        return frozenset(zip(member.edges, member.counts.tolist(), strict=True))
    return frozenset(member.edges)


def assert_enumeration_matches(fiber, members):
    assert fiber.count() == len(members)
    assert Counter(map(to_hashable, fiber)) == Counter(list(members))


def assert_draws_match_weights(fiber, weights, min_expected_count=12, spacing=None):
    probabilities = np.array(list(weights.values())) / sum(weights.values())
    size = int(max(min_expected_count / probabilities.min(), 100))
    draws = fiber.sample(size, rng=0, method="chain", spacing=spacing or 3 * fiber.spacing)
    counts = Counter(map(to_hashable, draws))
    assert set(counts) <= set(weights)
    assert chisquare([counts[member] for member in weights], size * probabilities).pvalue > 1e-6


def assert_fiber_matches_weights(fiber, weights):
    assert_enumeration_matches(fiber, weights)
    assert_draws_match_weights(fiber, weights)


def count_destinations(fiber):
    """Run the kernel from each member equally often, and return how often it ends at each.

    If the uniform distribution is stationary, the expected counts are equal, even without mixing.
    Further runs then assert that the kernel connects all members.
    """
    backend = fiber._backend
    state = ChainState(np.random.default_rng(0))
    members = backend.enumeration.get_members(range(backend.enumeration.member_count))
    step_count = 6 * backend.markov_kernel.sweep_length + 10
    tie_type = tuple if backend.bound_model.kind == "directed" else frozenset

    def to_tie_set(member):
        return frozenset(map(tie_type, member.tolist()))

    indices = {to_tie_set(member): index for index, member in enumerate(members)}
    components = DisjointSet(indices.values())

    def draw_destination(source):
        member = backend.markov_kernel.run_steps(members[source], step_count, state)
        destination = indices[to_tie_set(member)]
        components.merge(source, destination)
        return destination

    sources = list(range(len(members))) * (12 // len(members) + 1)
    counts = np.bincount(list(map(draw_destination, sources)), minlength=len(members))
    while components.n_subsets > 1:
        assert state.step_count < 10**7
        draw_destination(state.rng.choice(list(min(components.subsets(), key=len))))
        step_count += step_count // 10
    return counts


def enumerate_fibers(ties, compute_statistic, is_canonical=lambda statistic: True):
    """Group all subsets of `ties` by their statistic, and return the groups of canonical ones."""
    fibers = defaultdict(list)
    for network in iter_subsets(ties):
        fibers[compute_statistic(network)].append(network)
    return [members for statistic, members in fibers.items() if is_canonical(statistic)]


def has_sorted_nodes(statistic, node_count):
    starts = range(0, len(statistic) - node_count + 1, node_count)
    nodes = list(zip(*(statistic[start : start + node_count] for start in starts), strict=True))
    return nodes == sorted(nodes)


def build_fiber(ties, model, node_count, **options):
    if isinstance(model, pe.HypergraphBeta):
        return pe.Fiber(pe.Network.from_hyperedges(ties, nodes=range(node_count)), model)
    if isinstance(node_count, tuple):
        nodes = {"rows": range(node_count[0]), "columns": range(node_count[1])}
    else:
        nodes = range(node_count)
    directed = options.get("directed", model.kind == "directed")
    return pe.Fiber(pe.Network.from_edges(ties, nodes=nodes, directed=directed), model, **options)


def assert_fibers_match_enumeration(model, node_count, fibers, spacing=None, **options):
    """Assert each fiber's members, and that the kernel is irreducible and uniform on it.

    One of the fibers is also sampled through the public interface.
    """
    fibers = sorted(fibers, key=len)
    chi_square = degrees_of_freedom = 0
    for members in fibers:
        fiber = build_fiber(members[0], model, node_count, **options)
        assert_enumeration_matches(fiber, list(map(frozenset, members)))
        if len(members) > 1:
            chi_square += chisquare(count_destinations(fiber)).statistic
            degrees_of_freedom += len(members) - 1
    assert chi2.sf(chi_square, degrees_of_freedom) > 1e-6
    members = next((members for members in reversed(fibers) if len(members) <= 40), fibers[0])
    fiber = build_fiber(members[0], model, node_count, **options)
    weights = dict.fromkeys(map(frozenset, members), 1)
    assert_draws_match_weights(fiber, weights, min_expected_count=8, spacing=spacing)


@pytest.fixture(params=["curveball", "bitset", "hash_table"])
def degree_sequence_kernel(request, monkeypatch):
    min_collision_rate = 0 if request.param == "curveball" else np.inf
    monkeypatch.setattr(selection, "_MIN_CURVEBALL_COLLISION_RATE", min_collision_rate)
    monkeypatch.setattr(selection, "_MAX_BITSET_SIZE", 1000 if request.param == "bitset" else 0)


@pytest.fixture(params=[0, 100], ids=["degree_preserving", "penalized"])
def general_kernel(request, monkeypatch):
    monkeypatch.setattr(selection, "_MAX_SMALL_SWEEP_LENGTH", request.param)


@pytest.mark.parametrize("node_count", [4, 5, 6])
def test_beta_fibers_match_brute_force(node_count, degree_sequence_kernel):
    fibers = enumerate_fibers(
        list(combinations(range(node_count), 2)),
        lambda edges: count_incidences(edges, node_count),
        lambda degrees: has_sorted_nodes(degrees, node_count),
    )
    assert_fibers_match_enumeration(pe.Beta(), node_count, fibers)


@pytest.mark.parametrize("mode_sizes", [(3, 4), (4, 2)])
def test_bipartite_fibers_match_brute_force(mode_sizes, degree_sequence_kernel):
    def compute_margins(ties):
        return tuple(
            count_incidences([(tie[mode],) for tie in ties], size)
            for mode, size in enumerate(mode_sizes)
        )

    fibers = enumerate_fibers(
        list(product(*map(range, mode_sizes))),
        compute_margins,
        lambda margins: all(list(margin) == sorted(margin) for margin in margins),
    )
    assert_fibers_match_enumeration(pe.Bipartite(), mode_sizes, fibers)


def assert_p1_fibers_match_enumeration(reciprocity):
    fibers = enumerate_fibers(
        list(permutations(range(4), 2)),
        lambda arcs: compute_p1_statistic(arcs, 4, reciprocity),
        lambda statistic: has_sorted_nodes(statistic, 4),
    )
    assert_fibers_match_enumeration(pe.P1(reciprocity), 4, fibers)


def test_p1_fibers_without_reciprocity_match_brute_force(degree_sequence_kernel):
    assert_p1_fibers_match_enumeration("zero")


@pytest.mark.parametrize("reciprocity", ["constant", "dyadic"])
def test_p1_fibers_with_reciprocity_match_brute_force(reciprocity):
    assert_p1_fibers_match_enumeration(reciprocity)


@pytest.mark.parametrize("formula", ["sociality + nodematch('g')", "sender + receiver + mutual"])
def test_swaps_preserve_the_statistic_of_a_large_network(formula):
    rng = np.random.default_rng(0)
    model = pe.ERGM(f"edges + {formula}")
    is_directed = model.kind == "directed"
    ties = np.unique(np.sort(rng.integers(5000, size=(40_000, 2))), axis=0)
    ties = ties[ties[:, 0] < ties[:, 1]]
    if is_directed:
        ties = np.vstack([ties, ties[:9000, ::-1]])
    groups = {"g": rng.integers(9, size=5000)}
    network = pe.read(ties, directed=is_directed, nodes=range(5000), attributes=groups)
    (draw,) = pe.Fiber(network, model).sample(rng=0, spacing=100_000)
    assert pe.statistic(draw, model) == pe.statistic(network, model)
    assert len(to_hashable(draw) & to_hashable(network)) < len(ties) / 2


def test_uniform_hypergraph_fibers_match_brute_force():
    triples = list(combinations(range(6), 3))
    masks = np.arange(2**20)[:, None] >> np.arange(20) & 1
    incidence_matrix = np.array([count_incidences([triple], 6) for triple in triples], np.int8)
    degrees = masks.astype(np.int8) @ incidence_matrix
    fibers = defaultdict(list)
    for row in np.flatnonzero((np.diff(degrees) >= 0).all(axis=1)):
        hyperedges = [triples[column] for column in np.flatnonzero(masks[row])]
        fibers[degrees[row].tobytes()].append(hyperedges)
    assert_fibers_match_enumeration(pe.HypergraphBeta([3]), 6, fibers.values())


@pytest.mark.parametrize("seed", range(3))
def test_fibers_with_forbidden_ties_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    for model_class, node_count, all_ties, compute_statistic in [
        (pe.Beta, 6, combinations(range(6), 2), lambda edges: count_incidences(edges, 6)),
        (
            pe.P1,
            4,
            permutations(range(4), 2),
            lambda arcs: compute_p1_statistic(arcs, 4, "constant"),
        ),
        (
            pe.Bipartite,
            (4, 4),
            product(range(4), repeat=2),
            lambda x: compute_p1_statistic(x, 4, "zero"),
        ),
    ]:
        ties = list(all_ties)
        indices = rng.choice(len(ties), len(ties) // 3 - 1, replace=False)
        forbidden = [ties[index] for index in indices]
        fibers = enumerate_fibers([tie for tie in ties if tie not in forbidden], compute_statistic)
        fibers = [members for members in fibers if len(members) > 1]
        model = model_class(forbidden=forbidden)
        assert_fibers_match_enumeration(model, node_count, fibers[:: len(fibers) // 8 + 1])


@pytest.mark.parametrize("layered", [False, True])
def test_fibers_with_several_hyperedge_sizes_match_brute_force(layered, general_kernel):
    sizes = [1, 2, 3]
    candidates = [hyperedge for size in sizes for hyperedge in combinations(range(4), size)]

    def compute_degrees(hyperedges):
        return tuple(
            count_incidences(
                [nodes for nodes in hyperedges if len(nodes) == size or not layered], 4
            )
            for size in sizes
        )

    fibers = sorted(enumerate_fibers(candidates, compute_degrees), key=len)
    fibers = [members for members in fibers if 1 < len(members) < 60]
    assert_fibers_match_enumeration(pe.HypergraphBeta(sizes, layered), 4, fibers[::-25][:6])


@pytest.mark.parametrize(
    "formula",
    [
        "edges + triangle",
        "edges + kstar(2) + kstar(3) + triangle",
        "triangle + isolates",
        "shell(max=2)",
        "edges + nodematch('group')",
        "nodematch('group') + nodecov('height')",
        "edges + nodematch('group') + triangle",
        "edges + sociality(nodes=1:2) + triangle",
    ],
)
def test_formula_fibers_match_brute_force(formula):
    fibers = defaultdict(list)
    for graph in iter_all_graphs(5):
        fibers[compute_formula_statistic(formula, graph)].append(list(graph.edges))
    small_fibers = sorted((members for members in fibers.values() if len(members) < 130), key=len)
    assert_fibers_match_enumeration(
        pe.ERGM(formula),
        5,
        small_fibers[::-3][:4],
        spacing=10_000 if "height" in formula else None,
        attributes=build_attributes(5),
        directed=False,
    )


def compute_inside_outside_statistic(edges):
    return tuple(
        count_incidences([(u, v) for u, v in edges if (u % 3 != v % 3) == is_outside], 5)
        for is_outside in (False, True)
    )


def compute_upward_statistic(arcs):
    upward_degrees = count_incidences([(u,) for u, v in arcs if u % 3 < v % 3], 4)
    in_degrees = count_incidences([(v,) for _, v in arcs], 4)
    total_descent = sum(max(u % 3 - v % 3, 0) for u, v in arcs)
    mutual_peer_count = sum((v, u) in arcs for u, v in arcs if u % 3 == v % 3)
    return upward_degrees, in_degrees, total_descent, mutual_peer_count


@pytest.mark.parametrize(
    ("model", "node_count", "is_directed", "compute_statistic"),
    [
        (InsideOutside("g"), 5, False, compute_inside_outside_statistic),
        (Upward(), 4, True, compute_upward_statistic),
    ],
    ids=["undirected", "directed"],
)
def test_custom_model_fibers_match_brute_force(model, node_count, is_directed, compute_statistic):
    ties = list((permutations if is_directed else combinations)(range(node_count), 2))
    fibers = sorted(enumerate_fibers(ties, compute_statistic), key=len)
    groups = {"g": np.arange(node_count) % 3}
    assert_fibers_match_enumeration(model, node_count, fibers[::-9][:8], attributes=groups)
    assert len(pe.Polytope(model, node_count, attributes=groups).points()) == len(fibers)

    graph = nx.gnp_random_graph(60, 0.2, seed=0, directed=is_directed)
    network = pe.read(graph, attributes={"g": np.arange(60) % 3})
    draws = pe.Fiber(network, model).sample(3, rng=0)
    assert all(pe.statistic(draw, model) == pe.statistic(network, model) for draw in draws)
    assert pe.exact_test(network, model, samples=19, rng=0).pvalue > 0.05


def test_directed_formula_fibers_match_brute_force():
    def compute_statistic(arcs):
        p1_values = compute_p1_statistic(arcs, 4, "constant")
        return p1_values[1:4], len(arcs), p1_values[-1], sum((u - v) % 2 for u, v in arcs)

    fibers = sorted(enumerate_fibers(list(permutations(range(4), 2)), compute_statistic), key=len)
    model = pe.ERGM("edges + sender + mutual + nodematch('group')")
    assert_fibers_match_enumeration(model, 4, fibers[-3:], attributes=build_attributes(4))


def test_tie_counts_have_binomial_weights(general_kernel):
    degrees = (4, 4, 3, 3)
    pairs = list(combinations(range(4), 2))
    weights = {}
    for counts in product(range(4), repeat=6):
        tie_counts = [(pair, count) for pair, count in zip(pairs, counts, strict=True) if count]
        if (
            count_incidences([pair for pair, count in tie_counts for _ in range(count)], 4)
            == degrees
        ):
            weights[frozenset(tie_counts)] = prod(comb(3, count) for count in counts)
    assert_fiber_matches_weights(pe.Fiber(list(degrees), pe.Beta(trials=3)), weights)


@pytest.mark.parametrize("options", [{}, {"family": "binomial", "trials": 3}])
def test_tables_have_hypergeometric_weights(options):
    model = pe.LogLinear.hierarchical((2, 3), [(0,), (1,)], **options)
    weights = {}
    for top_row in product(range(4), repeat=3):
        bottom_row = tuple(total - count for total, count in zip((3, 2, 2), top_row, strict=True))
        cells = top_row + bottom_row
        if sum(top_row) == 3 and min(cells) >= 0:
            weights[cells] = prod(comb(3, x) if options else 1 / factorial(x) for x in cells)
    assert_fiber_matches_weights(pe.Fiber([[2, 1, 0], [1, 1, 2]], model), weights)


def test_chain_agrees_with_enumeration_on_tables_with_large_counts():
    independence = pe.LogLinear.hierarchical((2, 2), [(0,), (1,)])
    assert pe.Fiber([[150, 50], [50, 150]], independence).count() == 201
    model = pe.LogLinear.hierarchical((2, 2, 2), [(0, 1), (0, 2), (1, 2)])
    table = [[[30, 20], [40, 30]], [[20, 40], [30, 20]]]
    expected = pe.exact_test(table, model, method="auto", samples=2000, rng=0)
    result = pe.exact_test(table, model, method="chain", samples=2000, rng=0)
    assert expected.method == "enumeration"
    assert result.effective_sample_size > 600
    assert result.pvalue == pytest.approx(expected.pvalue, abs=4 * result.mc_error)


def test_joint_degree_fiber_is_sampled_uniformly():
    def count_joint_degrees(graph):
        return Counter(tuple(sorted(graph.degree[node] for node in edge)) for edge in graph.edges)

    graph = nx.disjoint_union(nx.path_graph(5), nx.path_graph(4))
    draws = [draw.to_networkx() for draw in pe.Fiber(graph, pe.ERGM("jdm")).sample(3000, rng=0)]
    assert all(count_joint_degrees(draw) == count_joint_degrees(graph) for draw in draws)
    # The unlabeled members are paths of 5 and 4, paths of 6 and 3, and two paths of 3 with a
    # triangle. Each has the weight 1 / (its number of automorphisms).
    largest_components = Counter(max(map(len, nx.connected_components(draw))) for draw in draws)
    counts = [largest_components[size] for size in (5, 6, 3)]
    weights = np.array([1 / 4, 1 / 4, 1 / 48])
    assert chisquare(counts, 3000 * weights / weights.sum()).pvalue > 1e-3
    assert {draw.degree[0] for draw in draws} == {1, 2}


def test_counts_match_known_values():
    assert pe.Fiber([2, 1, 1, 2, 3, 1, 2, 2]).count() == 591
    assert pe.Fiber([2, 1, 1, 2, 3, 1, 2, 1]).count() == 0
    # Labeled cubic graphs on 12 nodes are OEIS A002829, and derangements A000166.
    assert pe.Fiber([3] * 12).count() == 11_555_272_575
    assert pe.Fiber({"out_degree": [1] * 9, "in_degree": [1] * 9}).count() == 133_496
    threshold_graph = pe.realize([*range(1, 21), *range(20, 40)]).network()
    assert pe.Fiber(threshold_graph).count() == 1
    finches = {
        "rows": [14, 13, 14, 10, 12, 2, 10, 1, 10, 11, 6, 2, 17],
        "columns": [4, 4, 11, 10, 10, 8, 9, 10, 8, 9, 3, 10, 4, 7, 9, 3, 3],
    }
    assert pe.Fiber(finches).count() == 67_149_106_137_567_626
    assert pe.Fiber({"n": 9, "edges": 27, "triangles": 27}, pe.EdgeTriangle()).count() == 280


def test_counting_a_large_fiber_is_refused():
    with pytest.raises(pe.LimitError, match="steps to count"):
        pe.Fiber(nx.barabasi_albert_graph(2000, 3, 0)).count()


def test_chain_reverses_a_directed_triangle():
    fiber = pe.Fiber({"out_degree": [2, 2, 2, 0], "in_degree": [1, 1, 1, 3]})
    assert len(set(map(to_hashable, fiber.sample(30, rng=0, method="chain")))) == 2


@pytest.mark.parametrize(
    "model", [pe.Beta(), pe.P1(), pe.P1("dyadic"), pe.EdgeTriangle()], ids=repr
)
def test_default_draws_from_a_bare_statistic_are_nearly_independent(model):
    statistic = pe.statistic(nx.gnp_random_graph(40, 0.15, 0, model.kind == "directed"), model)
    fiber = pe.Fiber(statistic, model)
    draws = fiber.sample(30, rng=0)
    assert all(pe.statistic(draw, model) == statistic for draw in draws)

    def compute_mean_distance(lag):
        pairs = zip(draws, draws[lag:], strict=False)
        return np.mean([len(to_hashable(first) ^ to_hashable(second)) for first, second in pairs])

    assert fiber.autocorrelation < 0.1
    assert compute_mean_distance(1) > 0.85 * compute_mean_distance(15)


@pytest.mark.parametrize(
    "data", [nx.Graph(nx.karate_club_graph().edges), [2, 2, 2, 2]], ids=["chain", "enumeration"]
)
def test_oversized_sample_is_refused(data):
    with pytest.raises(pe.LimitError, match="size is past the limit"):
        pe.Fiber(data).sample(10**7)


def test_edges_are_validated_once(monkeypatch):
    validate_edges = Mock(wraps=sufficient_statistic.validate_edges)
    monkeypatch.setattr(sufficient_statistic, "validate_edges", validate_edges)
    with pytest.warns(pe.DataNotice) as notices:
        fiber = pe.Fiber(nx.cycle_graph(5), pe.Beta(missing=[(0, 1)]))
    (draw,) = fiber.sample(rng=0, method="chain", spacing=10)
    assert validate_edges.call_count == len(notices) == 1
    assert len(draw.edges) == 4
