"""The ReadOptions, which tell a reader what the input itself may not declare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from polyergm.data.attributes import to_one_mode
from polyergm.data.network import Network
from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.data.raw_edges import ExcludedPairsGetter
from polyergm.data.sample import Sample
from polyergm.errors import InputError
from polyergm.io.text.release_headers import count_header_rows
from polyergm.utils.formatting import format_label

InputLayout = Literal["edge_list", "adjacency_list", "matrix", "hyperedge_list", "memberships"]

MAX_TIE_MULTIPLICITY = 10**9
HYPEREDGE_LAYOUTS = ("hyperedge_list", "memberships")
HYPEREDGE_HINT = "Hyperedges are read with hypergraph=True."


@dataclass(frozen=True)
class ReadOptions:
    """What the caller knows about an input. None means that the reader infers it."""

    node_list: NodeSet | None = None
    directed: bool | None = None
    bipartite: bool | None = None
    header: bool | None = None
    model_kind: NetworkKind | None = None
    # False if the model takes several kinds of network, but not directed ones.
    allows_direction: bool = True
    # Whether weights and duplicates are the number of times that a tie was observed.
    counts: bool = False
    # Whether a statistic may have blocks that do not have one value per node.
    has_unaligned_blocks: bool = False
    # Whether numbers without a block name are the cell counts of a table, and the table's shape.
    expects_cells: bool = False
    table_shape: tuple[int, ...] | None = None
    # For a model's option: the name of the column or the edge attribute that holds its values.
    value_name: str | None = None
    # Returns the pairs that the model excludes, at which a matrix may hold NaN.
    get_excluded_pairs: ExcludedPairsGetter | None = None
    # Returns a sample in the form that the model needs. Without it, the nodes must be the same.
    resolve_sample: Callable[[Sample], Sample | Network] | None = None
    # True for a release: no tie may change how another is read, or whether the input is ambiguous.
    is_data_independent: bool = False
    # The name or the number of one of a file's relations, or a list of those to merge.
    relation: Any = None
    # What a row of a table stands for. None infers it if only one layout fits.
    layout: InputLayout | None = None
    # Whether hyperedges of two nodes are expected, whose rows look like those of memberships.
    expects_pairs: bool = True

    def __post_init__(self) -> None:
        for name in ("directed", "bipartite", "header", "counts"):
            value = getattr(self, name)
            if value not in (None, True, False):
                raise InputError(
                    f"{name}= must be True, False or None, got {format_label(repr(value))}."
                )
        if self.layout in HYPEREDGE_LAYOUTS and self.model_kind is None:
            object.__setattr__(self, "model_kind", "hypergraph")
        if self.layout is not None:
            self._check_layout()
        if self.directed and self.is_two_mode:
            raise InputError("A two-mode network has no direction. Leave out directed=True.")

    def _check_layout(self) -> None:
        layouts = get_args(InputLayout)
        if self.layout not in layouts:
            raise InputError(f"layout must be one of {layouts}, got {self.layout!r}.")
        is_hypergraph = self.model_kind == "hypergraph"
        allowed = [layout for layout in layouts if (layout in HYPEREDGE_LAYOUTS) == is_hypergraph]
        if self.layout not in allowed:
            raise InputError(
                f"layout must be one of {allowed} for {self.model_kind} networks, "
                f"got {self.layout!r}."
            )

    @property
    def is_two_mode(self) -> bool | None:
        """Whether the options imply two modes, or None if they leave it to the input."""
        if self.bipartite is not None:
            return self.bipartite
        if self.model_kind:
            return self.model_kind == "bipartite"
        if self.directed:
            return False
        return self.node_list.is_two_mode if self.node_list is not None else None

    @property
    def one_mode_node_list(self) -> NodeSet | None:
        return to_one_mode(self.node_list)

    def get_node_list(self, is_two_mode: bool) -> NodeSet | None:
        """Return the node list for data with two modes or with one."""
        return self.node_list if is_two_mode else self.one_mode_node_list

    def count_rows_above_ties(
        self, rows: Sequence[Sequence[str]], is_delimited: bool = True
    ) -> int:
        """Count the title and header rows above the edges, by rules that no tie can change.

        `is_delimited` is False if spaces separate the cells, or the format has no header row.
        """
        assert self.node_list is not None
        return count_header_rows(rows, self.node_list, self.header, is_delimited)
