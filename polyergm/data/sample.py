"""The Sample: independent networks of one kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from polyergm.data.attributes import find_attribute
from polyergm.data.network import Network
from polyergm.data.nodes import is_missing
from polyergm.errors import InputError
from polyergm.utils.formatting import format_count, format_label
from polyergm.utils.html import HTMLReprMixin


@dataclass(frozen=True, eq=False, repr=False)
class Sample(HTMLReprMixin, Sequence[Network]):
    """A sequence of independent networks of one kind.

    `polyergm.read` returns a Sample for a list of networks. Only a formula can model networks
    whose nodes differ.

    Attributes
    ----------
    networks : tuple of Network
        The networks. If they have the same nodes, all have the node order of the first.

    Examples
    --------
    >>> import polyergm as pe
    >>> waves = [[("Al", "Bo")], [("Al", "Bo"), ("Bo", "Cy")]]
    >>> sample = pe.read(waves, nodes=["Al", "Bo", "Cy"])
    >>> sample
    <Sample: 2 networks, undirected, 3 nodes>
    >>> [network.tie_count for network in sample]
    [1, 2]
    """

    networks: tuple[Network, ...]

    def __getitem__(self, index: Any) -> Any:
        return self.networks[index]

    def __len__(self) -> int:
        return len(self.networks)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of all networks, each preceded by its network's number, counted from 1."""
        return tuple(
            f"Network {number}: {note}"
            for number, network in enumerate(self.networks, 1)
            for note in network.notes
        )

    @property
    def has_shared_nodes(self) -> bool:
        """Whether all networks have the same nodes, in the same order."""
        first = self.networks[0]
        return all(other.nodes == first.nodes and other.rows == first.rows for other in self)

    def summary(self) -> str:
        """Describe the sample in one line.

        Returns
        -------
        str
            The number of networks, their kind and their number of nodes.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.read([[("Al", "Bo")], [("Bo", "Al")]], directed=True).summary()
        '2 networks, directed, 2 nodes'
        """
        sizes = [len(network.node_set) for network in self]
        size_text = format_count(max(sizes), "node")
        if min(sizes) < max(sizes):
            size_text = f"{min(sizes):,} to {size_text}"
        return f"{format_count(len(self), 'network')}, {self[0].kind}, {size_text}"

    def __repr__(self) -> str:
        return f"<Sample: {self.summary()}>"


def describe_attribute_conflict(networks: Sequence[Network], attribute: str) -> str | None:
    """Describe the first value that contradicts the first network's, on the same nodes, if any.

    A model uses the attributes of the first network, so the others may lack them.
    """
    nodes = networks[0].node_set
    expected_values = find_attribute(nodes, attribute)
    for number, network in enumerate(networks[1:], 2):
        values = find_attribute(network.node_set, attribute)
        if not (expected_values and values):
            continue
        for index, (expected, value) in enumerate(zip(expected_values, values, strict=True)):
            if str(expected) == str(value) or is_missing(expected) or is_missing(value):
                continue
            if expected != value:
                return (
                    f"The attribute {attribute!r} of {format_label(nodes.format_node(index))} is "
                    f"{format_label(expected)} in network 1 and {format_label(value)} in network "
                    f"{number}."
                )
    return None


def check_shared_attribute(networks: Sequence[Network], attribute: str) -> None:
    """Raise InputError if a network's node attribute contradicts that of the first network."""
    if conflict := describe_attribute_conflict(networks, attribute):
        raise InputError(
            f"{conflict} This model needs one value for each node: give them in a mapping, with "
            "attributes=."
        )
