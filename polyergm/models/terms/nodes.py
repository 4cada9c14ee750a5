"""Dyad-independent terms with one coefficient for each node."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.models.binding.bound_model import (
    BACKWARD_INDICATOR,
    FORWARD_INDICATOR,
    TIE_INDICATOR,
    DesignEntry,
)
from polyergm.models.terms import accessors
from polyergm.models.terms.base import DyadBlock, IndependentTerm, TermContext
from polyergm.models.terms.levels import DROP_FIRST, UNSET, resolve_base_levels, select_levels
from polyergm.models.terms.registry import register_term
from polyergm.utils.formatting import format_label

MAX_NODE_COEFFICIENTS = 5_000_000


@dataclass(frozen=True, eq=False)
class NodeTerm(IndependentTerm):
    """A degree of each node that `nodes` selects: by default, all but the first."""

    base: Any = None
    nodes: Any = UNSET

    has_node_coefficients = True
    # The mode of the nodes.
    mode: ClassVar[int] = 0
    # Each counted endpoint of a dyad, and what each state adds to that node's entry.
    endpoint_multipliers: ClassVar[tuple[tuple[int, tuple[int, ...]], ...]]
    # The number of nodes whose degree one tie increases.
    endpoints_per_tie: ClassVar[int]
    # The description of one node with degree 0, and of several.
    zero_phrases: ClassVar[tuple[str, str]]

    def bind(self, context: TermContext) -> DyadBlock:
        all_labels = context.nodes.labels_by_mode[self.mode]
        if len(all_labels) > MAX_NODE_COEFFICIENTS:
            raise LimitError(
                f"{self.name} takes up to {MAX_NODE_COEFFICIENTS:,} nodes, got {len(all_labels):,}."
            )
        selection = resolve_base_levels(self.nodes, self.base)
        node_mask = np.zeros(len(context.nodes), bool)
        mode_mask = node_mask[context.nodes.get_mode_slice(self.mode)]
        labels: Sequence[Hashable]
        # The default is a slice, which keeps millions of labels lazy.
        if selection == DROP_FIRST:
            mode_mask[1:] = True
            labels = all_labels[1:]
        else:
            indices = self._select_nodes(all_labels, selection)
            mode_mask[indices] = True
            labels = [all_labels[index] for index in indices]
        entries = []
        for endpoint, multipliers in self.endpoint_multipliers:
            accessor = partial(accessors.get_node_indicator, node_mask, endpoint)
            entries.append(DesignEntry(multipliers, 0, endpoint, accessor))
        node_types = node_mask.astype(np.int64)
        return DyadBlock(self.name, entries, labels, node_types, node_mask)

    def _select_nodes(self, labels: Sequence[Hashable], selection: Any) -> list[int]:
        """Return the indices of the selected nodes, which must be in increasing order."""
        indices = select_levels(labels, selection, "nodes")
        # A per-node block is in node order, and R would list its entries as they are written.
        if indices != sorted(indices):
            items = sorted(zip(indices, selection, strict=True))
            ordered = ", ".join(repr(item) for _, item in items)
            raise InputError(
                f"In {self.name}, nodes={format_label(selection)} is not in node order, which its "
                f"coefficients always are. Write nodes=c({format_label(ordered, 200)})."
            )
        return indices


@register_term
@dataclass(frozen=True, eq=False)
class Sociality(NodeTerm):
    """Each node's degree."""

    # R's first positional argument is an attribute, which is not supported.
    _: KW_ONLY
    base: Any = None
    nodes: Any = UNSET

    name = "sociality"
    kinds = ("undirected",)
    endpoint_multipliers = ((0, TIE_INDICATOR), (1, TIE_INDICATOR))
    endpoints_per_tie = 2
    zero_phrases = ("has no ties", "have no ties")


@register_term
@dataclass(frozen=True, eq=False)
class Sender(NodeTerm):
    """Each node's out-degree."""

    name = "sender"
    kinds = ("directed",)
    endpoint_multipliers = ((0, FORWARD_INDICATOR), (1, BACKWARD_INDICATOR))
    endpoints_per_tie = 1
    zero_phrases = ("sends no ties", "send no ties")


@register_term
@dataclass(frozen=True, eq=False)
class Receiver(NodeTerm):
    """Each node's in-degree."""

    name = "receiver"
    kinds = ("directed",)
    endpoint_multipliers = ((0, BACKWARD_INDICATOR), (1, FORWARD_INDICATOR))
    endpoints_per_tie = 1
    zero_phrases = ("receives no ties", "receive no ties")


@register_term
@dataclass(frozen=True, eq=False)
class FirstModeSociality(NodeTerm):
    """The degree of each node in the first mode."""

    base: Any = field(default=None, init=False)

    name = "b1sociality"
    kinds = ("bipartite",)
    mode = 0
    endpoint_multipliers = ((0, TIE_INDICATOR),)
    endpoints_per_tie = 1
    zero_phrases = Sociality.zero_phrases


@register_term
@dataclass(frozen=True, eq=False)
class SecondModeSociality(NodeTerm):
    """The degree of each node in the second mode."""

    base: Any = field(default=None, init=False)

    name = "b2sociality"
    kinds = ("bipartite",)
    mode = 1
    endpoint_multipliers = ((1, TIE_INDICATOR),)
    endpoints_per_tie = 1
    zero_phrases = Sociality.zero_phrases
