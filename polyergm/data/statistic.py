"""The Statistic: named blocks of exact numbers, with the nodes that they describe."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from polyergm.data.blocks import (
    get_block_mode,
    parse_node_blocks,
    parse_unaligned_blocks,
    resolve_block_name,
)
from polyergm.data.cells import CellValues
from polyergm.data.network import Network
from polyergm.data.nodes import MAX_NODE_COUNT, NodeSet, resolve_node_set
from polyergm.data.rationals import to_common_denominator, to_fraction
from polyergm.errors import InputError
from polyergm.utils.arrays import Array, divide_to_float, set_read_only
from polyergm.utils.formatting import format_count, format_label, format_list, to_json_rational
from polyergm.utils.html import HTMLReprMixin

# A setting is a block that describes the sample space, and has no parameter.
SETTING_MINIMUMS = {"n": 0, "networks": 1, "directed": 0, "bipartite": 0}


@dataclass(frozen=True, eq=False, repr=False)
class Statistic(HTMLReprMixin, Mapping[str, Any]):
    """A sufficient statistic: a read-only mapping from block names to values.

    A block is one number, or an array with an entry for each node, level or cell. The values are
    stored exactly. Indexing returns integers if all values are integers, and floats otherwise.
    A single entry can also be indexed by its coefficient's name in statnet, such as "sender3".

    `polyergm.statistic` computes a Statistic from a network, and `polyergm.read` parses one from
    a mapping or a JSON file.

    Attributes
    ----------
    nodes : tuple
        The node labels, in the order of the per-node blocks.
    numerators : mapping of str to ndarray
        The integer numerators of each block. A scalar block has length 1.
    denominator : int
        The common denominator of all blocks.
    scalar_blocks : frozenset of str
        The names of the blocks that are one number.
    settings : mapping of str to int
        The blocks that describe the sample space: "n" (the number of nodes), "networks" (the
        sample size), "directed" (0 or 1) and "bipartite" (the number of rows).
    labels : mapping of str to sequence
        The labels of the entries of each block that is not indexed by `nodes`.
    notes : tuple of str
        The notices from reading the data.
    has_float_source : bool
        Whether any value was given as a float.
    log_base_measure : float or None
        The term of the log-likelihood that depends on the data but not on the parameters, if it
        is known. For counts, it is the sum of the logarithms of their combinatorial coefficients.
    table_shape : tuple of int
        The shape of the table that the block "counts" was flattened from, or ().
    missing : Network or None
        The missing ties of the network that the statistic was computed from.

    Examples
    --------
    >>> import polyergm as pe
    >>> statistic = pe.statistic([("Al", "Bo"), ("Bo", "Cy")], pe.Beta())
    >>> statistic.nodes
    ('Al', 'Bo', 'Cy')
    >>> statistic["degree"].tolist()
    [1, 2, 1]
    """

    node_set: NodeSet
    numerators: Mapping[str, Array]
    denominator: int = 1
    scalar_blocks: frozenset[str] = frozenset()
    has_float_source: bool = False
    notes: tuple[str, ...] = ()
    settings: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)
    log_base_measure: float | None = None
    table_shape: tuple[int, ...] = ()
    missing: Network | None = None

    @classmethod
    def from_blocks(cls, blocks: Mapping[Any, Any], node_list: NodeSet | None = None) -> Statistic:
        """Parse blocks that are scalars or have one value per node, and align them by label."""
        blocks, settings = _split_settings(blocks)
        nodes, node_blocks, scalar_blocks = parse_node_blocks(blocks, node_list)
        arrays = node_blocks | scalar_blocks
        return cls._from_real_arrays(
            nodes,
            {name: arrays[name] for name in blocks},
            scalar_blocks=frozenset(scalar_blocks),
            settings=settings,
        )

    @classmethod
    def from_unaligned_blocks(
        cls, blocks: Mapping[Any, Any], node_list: NodeSet | None
    ) -> Statistic:
        """Parse blocks of any lengths, which a model later aligns with its own."""
        blocks, settings = _split_settings(blocks)
        if "bipartite" in settings:
            row_count = settings["bipartite"]
            if row_count > settings.get("n", -1):
                raise InputError(
                    "The block 'bipartite' says how many of the 'n' nodes are rows, so 'n' must "
                    f"be at least {row_count:,}, got {settings.get('n')}."
                )
            node_list = resolve_node_set([row_count, settings["n"] - row_count], node_list)
        elif "n" in settings and (node_list is None or len(node_list) != settings["n"]):
            node_list = resolve_node_set([settings["n"]], node_list)
        cells = CellValues.from_values(blocks.get("counts"))
        if "counts" in blocks:
            blocks["counts"] = cells.values
        arrays, labels = parse_unaligned_blocks(blocks)
        if cells.keys is not None:
            labels["counts"] = cells.keys
        return cls._from_real_arrays(
            NodeSet((range(0),)) if node_list is None else node_list,
            arrays,
            scalar_blocks=frozenset(arrays) - set(labels),
            settings=settings,
            labels=labels,
            table_shape=cells.shape,
        )

    @classmethod
    def _from_real_arrays(
        cls, nodes: NodeSet, arrays: Mapping[str, Array], **fields: Any
    ) -> Statistic:
        numerators, denominator = to_common_denominator(list(arrays.values()))
        return cls(
            nodes,
            dict(zip(arrays, map(set_read_only, numerators), strict=True)),
            denominator,
            has_float_source=any(array.dtype.kind == "f" for array in arrays.values()),
            **fields,
        )

    @property
    def network_count(self) -> int:
        """The number of independent networks that the values are summed over."""
        return self.settings.get("networks", 1)

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node labels. With two modes, the rows come before the columns."""
        return self.node_set.labels

    @property
    def flat_numerators(self) -> Array:
        """The numerators of all blocks, concatenated."""
        return np.concatenate(list(self.numerators.values()))

    @property
    def flat_values(self) -> Array:
        """The values of all blocks, concatenated, as integers or else as Fractions."""
        numerators = self.flat_numerators
        if self.denominator == 1:
            return numerators
        fractions = [Fraction(numerator, self.denominator) for numerator in numerators.tolist()]
        return np.array(fractions, object)

    @property
    def labels_by_block(self) -> dict[str, Sequence[Hashable]]:
        """The labels of the entries of each non-scalar block."""
        return {
            name: self.get_block_labels(name)
            for name in self.numerators
            if name not in self.scalar_blocks
        }

    def __getitem__(self, name: str) -> Any:
        if name in self.settings:
            return self.settings[name]
        block, index = self.resolve_name(name)
        values = self.numerators[block]
        if self.denominator != 1:
            values = divide_to_float(values, self.denominator)
        if index is not None:
            return values.item(index)
        return values.item(0) if block in self.scalar_blocks else values

    def __iter__(self) -> Iterator[str]:
        return iter([*self.settings, *self.numerators])

    def __len__(self) -> int:
        return len(self.settings) + len(self.numerators)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        blocks = self.to_dict()
        if not isinstance(other, Statistic):
            is_unaligned = bool(self.labels) or "n" in self.settings
            parse = Statistic.from_unaligned_blocks if is_unaligned else Statistic.from_blocks
            try:
                other = parse(other, self.node_set)
            except InputError:
                return False
        return blocks == other.to_dict()

    def resolve_name(self, name: str) -> tuple[str, int | None]:
        """Return the block that `name` refers to, and the index if it names a single entry."""
        labels_by_block = {block: self.labels.get(block) for block in self.numerators}
        match = resolve_block_name(name, labels_by_block, self.node_set)
        if match is None:
            raise KeyError(name)
        return match

    def get_block_labels(self, block: str) -> Any:
        """Return the labels of the entries of a non-scalar block."""
        if block in self.labels:
            return self.labels[block]
        return self.node_set.labels_by_mode[get_block_mode(block, self.node_set)]

    def to_exact_blocks(self) -> dict[str, Any]:
        """Return the blocks as unlabeled JSON values: integers, and fractions as "p/q"."""
        blocks: dict[str, Any] = dict(self.settings)
        for name, numerators in self.numerators.items():
            values = numerators.tolist()
            if self.denominator != 1:
                values = [to_json_rational(Fraction(value, self.denominator)) for value in values]
            blocks[name] = values[0] if name in self.scalar_blocks else values
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Convert the statistic to JSON values, which `polyergm.read` reads back exactly.

        Returns
        -------
        dict
            Each block as a number, or as a dict keyed by label. Labels are converted to strings,
            and a value that is not an integer is a string "p/q".

        Raises
        ------
        InputError
            If two labels are equal as strings, such as 7 and "7".

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.read({"degree": {"Al": 1, "Bo": 0.5, "Cy": 0.5}}).to_dict()
        {'degree': {'Al': 1, 'Bo': '1/2', 'Cy': '1/2'}}
        """
        blocks = self.to_exact_blocks()
        for name, labels in self.labels_by_block.items():
            blocks[name] = dict(zip(map(str, labels), blocks[name], strict=True))
            if len(blocks[name]) < len(self.numerators[name]):
                raise InputError("Two nodes have labels that are the same as text. Rename one.")
        return blocks

    def summary(self) -> str:
        """Describe the statistic in one line.

        Returns
        -------
        str
            The block names and the number of nodes, or the number of cell counts or margins.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.read([1, 2, 2, 1]).summary()
        'degree of 4 nodes'
        """
        for block, noun in [("counts", "count"), ("margins", "margin")]:
            if block in self.numerators:
                return format_count(len(self.numerators[block]), noun)
        return f"{format_list(self) or 'no block'} of {format_count(len(self.node_set), 'node')}"

    def __repr__(self) -> str:
        return f"<Statistic: {self.summary()}>"


def _split_settings(blocks: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the blocks that have parameters, and the validated settings."""
    if not all(isinstance(name, str) for name in blocks):
        raise InputError(
            f"Unknown blocks {format_list(blocks)}. A statistic maps the name of a block to its "
            'values, as in {"degree": {"Al": 1, "Bo": 1}}.'
        )
    settings = {
        name: _validate_setting(name, blocks[name]) for name in SETTING_MINIMUMS if name in blocks
    }
    return {name: values for name, values in blocks.items() if name not in settings}, settings


def _validate_setting(name: str, raw_value: Any) -> int:
    value: Any = to_fraction(raw_value, name) if isinstance(raw_value, str) else raw_value
    is_integer = isinstance(value, Real) and value % 1 == 0
    minimum = SETTING_MINIMUMS[name]
    if not (is_integer and minimum <= value <= MAX_NODE_COUNT):
        raise InputError(
            f"The block {name!r} must be an integer from {minimum} to {MAX_NODE_COUNT:,}, "
            f"got {format_label(repr(raw_value))}."
        )
    return int(value)
