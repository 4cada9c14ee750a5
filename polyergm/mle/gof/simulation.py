"""Computation of the goodness-of-fit statistics for the observed and the simulated networks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polyergm.data.network import Network
from polyergm.data.pooled import PooledNodeSet
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError
from polyergm.io.api import load_data
from polyergm.mle.gof.comparison import GofComparison
from polyergm.mle.gof.results import GoodnessOfFit
from polyergm.mle.gof.statistics import (
    AdjacencyLists,
    SparseHistogram,
    SubsamplingPlan,
    compute_histograms,
)
from polyergm.mle.verdict import Verdict
from polyergm.models.binding.bound_model import BoundModel
from polyergm.models.binding.constrained_model import add_fixed_ties
from polyergm.models.binding.validation import validate_edges
from polyergm.models.missing_ties import check_missing_ties_excluded
from polyergm.models.sufficient_statistic import build_read_options
from polyergm.utils.arrays import set_read_only
from polyergm.utils.validation import validate_count

MAX_SAMPLES = 100_000
# The number of nodes and tie endpoints that are simulated at a time.
_MAX_BATCH_ELEMENTS = 2_000_000
_FITTED_PARAMETERS_NOTE = (
    "The parameters were fitted to the data, so the p-values are only a guide."
)
_NODE_PARAMETERS_NOTE = (
    "Each node has its own parameter, so the simulated degrees vary more than the observed ones "
    "even if the model is correct. Only an exact test can decide."
)


def load_observed_networks(verdict: Verdict, data: Any) -> Sequence[Network]:
    """Read `data` on the nodes of `verdict`, or return the verdict's networks if it is None."""
    bound_model = verdict.bound_model
    kind = bound_model.kind
    if kind is None:
        raise InputError("A table has no degrees or distances. Test its fit with exact_test.")
    if data is None:
        if not verdict.networks:
            raise InputError("network is required for a fit to a statistic. Use gof(network).")
        return verdict.networks
    directed = None if kind in ("bipartite", "hypergraph") else kind == "directed"
    uses_network_labels = verdict.model.is_sorted or isinstance(bound_model.nodes, PooledNodeSet)
    nodes = None if uses_network_labels else bound_model.nodes.without_attributes
    read_options = build_read_options(verdict.model, nodes, directed)
    data = load_data(data, replace(read_options, bipartite=kind == "bipartite"))
    if isinstance(data, Statistic):
        raise InputError("network must be a network or a list of networks, got a statistic.")
    networks = [data] if isinstance(data, Network) else data
    if networks[0].kind != kind or len(networks[0].node_set) != len(bound_model.nodes):
        raise InputError(
            f"network must match the fit of the {verdict.model_description}, got {data.summary()}."
        )
    check_missing_ties_excluded(verdict.model, networks, "a fit without them")
    return networks


def compute_goodness_of_fit(
    bound_model: BoundModel,
    observed: Sequence[Network],
    draw_networks: Callable[[int], list[Network]],
    samples: int,
    sources: int | None,
    rng: np.random.Generator,
) -> GoodnessOfFit:
    """Compare the histograms of `observed` with those of `samples` simulations.

    Each simulation has as many networks as `observed`, and omits the same missing pairs.
    """
    samples = validate_count("samples", samples, maximum=MAX_SAMPLES)
    if sources is not None:
        sources = validate_count("sources", sources, maximum=math.inf)
    if len(bound_model.nodes) < 2:
        raise InputError(
            f"gof requires at least 2 nodes, got {len(bound_model.nodes)}, "
            "so there is nothing to compare."
        )
    network_count = len(observed)
    observed = _drop_missing_ties(bound_model, observed)
    first_graph = AdjacencyLists(observed[0])
    plan = SubsamplingPlan.from_adjacency(first_graph, sources, rng)
    elements_per_sample = network_count * (first_graph.vertex_count + first_graph.endpoints.size)
    batch_size = max(_MAX_BATCH_ELEMENTS // elements_per_sample, 1)

    def iter_simulations() -> Iterator[Sequence[Network]]:
        for batch_start in range(0, samples, batch_size):
            draw_count = min(batch_size, samples - batch_start) * network_count
            networks = _drop_missing_ties(bound_model, draw_networks(draw_count))
            for start in range(0, len(networks), network_count):
                yield networks[start : start + network_count]

    histograms = [compute_histograms(observed, plan)]
    histograms += (compute_histograms(networks, plan) for networks in iter_simulations())
    has_node_parameters = bool(bound_model.node_column_count)
    comparisons = {
        name: _build_comparison(
            [by_name[name] for by_name in histograms], is_calibrated=not has_node_parameters
        )
        for name in histograms[0]
    }

    notes = plan.notes
    if network_count > 1:
        notes.append(f"Counts are means over {network_count:,} networks.")
    if bound_model.model.has_tie_counts:
        notes.append("A pair is tied if its count is not 0.")
    notes.append(_NODE_PARAMETERS_NOTE if has_node_parameters else _FITTED_PARAMETERS_NOTE)
    return GoodnessOfFit(bound_model.model, samples, comparisons, tuple(notes))


def _drop_missing_ties(bound_model: BoundModel, networks: Sequence[Network]) -> list[Network]:
    free_networks = validate_edges(bound_model, networks)[0]
    return [add_fixed_ties(bound_model, network) for network in free_networks]


def _build_comparison(histograms: Sequence[SparseHistogram], is_calibrated: bool) -> GofComparison:
    """Align `histograms`, of which the first is the observed one, on the union of their values."""
    all_values = np.unique(np.concatenate([values for values, _ in histograms]))
    rows = [
        np.bincount(np.searchsorted(all_values, values), weights=counts, minlength=len(all_values))
        for values, counts in histograms
    ]
    table = set_read_only(np.array(rows, float))
    return GofComparison(set_read_only(all_values), table[0], table[1:], is_calibrated)
