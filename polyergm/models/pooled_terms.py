"""What a formula needs to be valid on the disjoint union of different networks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polyergm.data.pooled import PooledNodeSet
from polyergm.errors import InputError
from polyergm.io.objects.graphs import EdgeAttribute
from polyergm.models.graph_batch import PairSelection
from polyergm.models.offsets import BoundTerm, get_block_name
from polyergm.models.terms.base import DyadBlock, IndependentTerm, Term, TermContext
from polyergm.models.terms.covariates import read_pair_covariate, validate_node_type_count
from polyergm.models.terms.dependent import SharedPartnerTerm, TriadTerm

# The first three triad classes, 003, 012 and 102, have a node that is not tied to the others.
_DISCONNECTED_TRIAD_COUNT = 3
_SIZE_DEPENDENT_NAMES = {"density", "meandeg"}


def check_pooled_terms(terms: Sequence[Term]) -> None:
    """Raise InputError if a term has coefficients that depend on the nodes of the union."""
    for term in terms:
        if isinstance(term, IndependentTerm) and term.has_node_coefficients:
            raise _build_error(term.display_name, "has a coefficient for each node. Use nodefactor")
        if getattr(term, "max", 0) is None:
            raise _build_error(term.name, f"needs a common maximum, as in {term.name}(max=5)")


def check_pooled_blocks(blocks: Sequence[BoundTerm]) -> None:
    """Raise InputError unless each block's value on the union is the sum over the networks."""
    for block in blocks:
        name = get_block_name(block)
        if _SIZE_DEPENDENT_NAMES.intersection(name.split(":")):
            raise _build_error(name, "depends on each network's size. Use edges")
        if isinstance(block, DyadBlock):
            continue
        if block.is_user_defined:
            raise _build_error(name, "is a function of one whole network")
        elif isinstance(block, SharedPartnerTerm):
            has_non_edges = block.pair_selection is not PairSelection.EDGES
            if has_non_edges and block.compute_partner_weight(0):
                raise _build_error(name, "would count pairs from two networks. Leave it out")
        elif isinstance(block, TriadTerm) and any(block.triad_weights[:_DISCONNECTED_TRIAD_COUNT]):
            raise _build_error(name, "would count triads from two networks. Select connected ones")


def pool_covariate(context: TermContext, name: str) -> Any:
    """Return the block-diagonal matrix of the named pair covariate of each pooled network."""
    from scipy.sparse import coo_array

    nodes = context.nodes
    assert isinstance(nodes, PooledNodeSet)
    validate_node_type_count(len(nodes), "edgecov")
    triples = []
    for number, (member, indices) in enumerate(
        zip(nodes.members, nodes.member_indices, strict=True), 1
    ):
        _, source = member.pair_attributes.get(name, (None, None))
        if source is None or isinstance(source, EdgeAttribute):
            raise InputError(
                f"Each network of the sample must have the covariate {name!r} as a matrix over all "
                f"of its pairs, in an attribute of the graph, and network {number} does not."
            )
        member_context = replace(context, nodes=member, covariates={}, get_excluded_pairs=None)
        (tails, heads, values), _ = read_pair_covariate(member_context, name)
        triples.append((indices[tails], indices[heads], values))
    tails, heads, values = map(np.concatenate, zip(*triples, strict=True))
    if nodes.is_two_mode:
        heads = heads - nodes.adjacency_shape[0]
    matrix = coo_array((values, (tails, heads)), shape=nodes.adjacency_shape)
    return matrix + matrix.T if context.kind == "undirected" else matrix


def _build_error(name: str, reason: str) -> InputError:
    return InputError(
        f"The networks of the sample differ in their nodes or attributes, and the term {name} "
        f"{reason}."
    )
