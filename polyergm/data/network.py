"""The Network and the Hypergraph: simple graphs and hypergraphs with labeled nodes."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from polyergm.data.nodes import MODE_NAMES, NetworkKind, NodeSet
from polyergm.data.raw_edges import RawEdges, RawHyperedges
from polyergm.errors import InputError, warn_data_notice
from polyergm.utils.arrays import Array, set_read_only
from polyergm.utils.formatting import format_count, to_json_labels
from polyergm.utils.html import HTMLReprMixin


@dataclass(frozen=True, eq=False, repr=False)
class Network(HTMLReprMixin):
    """An immutable simple network: undirected, directed or bipartite.

    Build one with `polyergm.read`, which detects the layout of its input, or with one of the
    ``from_*`` methods, which declare it.

    Attributes
    ----------
    nodes : tuple
        The node labels. With two modes, the rows come before the columns.
    edges : tuple of tuple
        The ties, as pairs of labels.
    tails, heads : ndarray of int
        The indices in `nodes` of the first and second endpoint of each tie.
    directed : bool
        Whether the ties are directed.
    counts : ndarray of int or None
        The number of times that each tie was observed, if the network was read with
        ``counts=True``.
    missing : Network or None
        The network of the ties that were not observed, if the source marks any, as statnet does.
        They act as a model's ``missing=``.
    dropped : mapping of str to int
        The numbers of "loops", "duplicates", "weights" and "zero_weights" dropped in reading.
    notes : tuple of str
        The notices from reading the data.
    form : str
        The format and layout in which a file was read, or "" for other sources.

    Examples
    --------
    >>> import polyergm as pe
    >>> network = pe.Network.from_edges([("Al", "Bo")], nodes=["Al", "Bo", "Cy"])
    >>> network
    <Network: undirected, 3 nodes, 1 tie>
    >>> network.edges
    (('Al', 'Bo'),)
    """

    node_set: NodeSet
    tails: Array
    heads: Array
    directed: bool
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    counts: Array | None = None
    # The input, if weights or duplicates were dropped from it that a later model may count.
    raw_edges: RawEdges | None = None
    form: str = ""
    missing: Network | None = None

    @staticmethod
    def from_edges(
        edges: Iterable[Any],
        *,
        nodes: Any = None,
        directed: bool | None = None,
        bipartite: bool | None = None,
    ) -> Network:
        """Build a network from an edge list.

        Loops, duplicate ties and weights are dropped with a `DataNotice`.

        Parameters
        ----------
        edges : iterable, ndarray or DataFrame
            Pairs of node labels, triples that end in a weight, or a table with one tie per row.
            A weight of 0 means no tie.
        nodes : sequence, mapping, DataFrame or path, optional
            All nodes in order, including isolates, as in `polyergm.read`. By default, the nodes
            are the endpoints of the ties.
        directed : bool, optional
            Whether the ties are directed. By default they are undirected.
        bipartite : bool, optional
            Whether the first endpoints are rows and the second are columns. By default, the
            network has two modes only if `nodes` has two.

        Returns
        -------
        Network

        Raises
        ------
        InputError
            If an edge is malformed or has an endpoint that is not in `nodes`, or if `directed` is
            None and some pairs are listed both ways and others one way.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Network.from_edges([(0, 1), (1, 0)], directed=True)
        <Network: directed, 2 nodes, 2 ties>
        """
        from polyergm.io.constructors import build_network_from_edges

        return build_network_from_edges(edges, nodes, directed, bipartite)

    @staticmethod
    def from_adjacency(matrix: Any, *, nodes: Any = None, directed: bool | None = None) -> Network:
        """Build a one-mode network from an adjacency matrix.

        Parameters
        ----------
        matrix : array_like, sparse array or DataFrame
            A square matrix whose nonzero entries are ties. The rows and columns of a labeled
            DataFrame are matched by label.
        nodes : sequence, DataFrame or path, optional
            The node labels. By default, those of the matrix, or 0, 1, 2, ...
        directed : bool, optional
            Whether the ties are directed. By default, they are unless the matrix is symmetric.

        Returns
        -------
        Network

        Raises
        ------
        InputError
            If an unlabeled matrix is not square, or an off-diagonal entry is negative, infinite
            or NaN.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Network.from_adjacency([[0, 1], [1, 0]], nodes=["Al", "Bo"]).edges
        (('Al', 'Bo'),)
        """
        from polyergm.io.constructors import build_network_from_adjacency

        return build_network_from_adjacency(matrix, nodes, directed)

    @staticmethod
    def from_biadjacency(matrix: Any, *, nodes: Any = None) -> Network:
        """Build a two-mode network from a biadjacency matrix.

        Parameters
        ----------
        matrix : array_like, sparse array or DataFrame
            A matrix whose rows are one mode, whose columns are the other, and whose nonzero
            entries are ties.
        nodes : mapping, DataFrame or path, optional
            The labels, as ``{"rows": ..., "columns": ...}`` or as a node table with a column
            "side". By default, those of the matrix, or 0, 1, 2, ... in each mode.

        Returns
        -------
        Network

        Raises
        ------
        InputError
            If an entry is negative, infinite or NaN, or `nodes` does not match the matrix.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Network.from_biadjacency([[1, 0, 1], [0, 1, 1]])
        <Network: bipartite, 2 rows, 3 columns, 4 ties>
        """
        from polyergm.io.constructors import build_network_from_biadjacency

        return build_network_from_biadjacency(matrix, nodes)

    @staticmethod
    def from_hyperedges(edges: Iterable[Any], *, nodes: Any = None) -> Hypergraph:
        """Build a hypergraph from a list of hyperedges.

        Duplicate and empty hyperedges are dropped with a `DataNotice`.

        Parameters
        ----------
        edges : iterable, ndarray or DataFrame
            Sets or sequences of node labels, of any sizes, or a table with one hyperedge per row.
        nodes : sequence, DataFrame or path, optional
            All nodes in order, including isolates. By default, the members of the hyperedges.

        Returns
        -------
        Hypergraph

        Raises
        ------
        InputError
            If a hyperedge names a node twice, or names one that is not in `nodes`.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Network.from_hyperedges([{"Al", "Bo", "Cy"}, {"Al", "Di"}])
        <Network: hypergraph, 4 nodes, 2 hyperedges>
        """
        from polyergm.io.constructors import build_network_from_hyperedges

        return build_network_from_hyperedges(edges, nodes)

    @property
    def attributes(self) -> Mapping[str, Any]:
        """The values of each node attribute, in the order of `nodes`."""
        return self.node_set.attributes

    @property
    def kind(self) -> NetworkKind:
        """One of "undirected", "directed", "bipartite" and "hypergraph"."""
        if self.bipartite:
            return "bipartite"
        return "directed" if self.directed else "undirected"

    @property
    def bipartite(self) -> bool:
        """Whether the network has two modes."""
        return self.node_set.is_two_mode

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node labels. With two modes, the rows come before the columns."""
        return self.node_set.labels

    @property
    def rows(self) -> tuple[Hashable, ...]:
        """The labels of the first mode, or of all nodes in a one-mode network."""
        return tuple(self.node_set.labels_by_mode[0])

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The labels of the second mode, or of all nodes in a one-mode network."""
        return tuple(self.node_set.labels_by_mode[-1])

    @cached_property
    def edges(self) -> tuple[tuple[Hashable, ...], ...]:
        """The ties, each as a tuple of node labels."""
        return tuple(self._iter_labeled_ties(self.nodes))

    @property
    def tie_count(self) -> int:
        """The number of distinct ties."""
        return len(self.tails)

    @property
    def out_degrees(self) -> Array:
        """The number of ties whose first endpoint is each node, weighted by any `counts`.

        In an undirected network, the degrees are ``out_degrees + in_degrees``.
        """
        return self._count_endpoints(self.tails)

    @property
    def in_degrees(self) -> Array:
        """The number of ties whose second endpoint is each node, weighted by any `counts`."""
        return self._count_endpoints(self.heads)

    @property
    def mutual_degrees(self) -> Array:
        """The number of mutual dyads that each node belongs to."""
        node_count = len(self.node_set)
        tails, heads = self.tails, self.heads
        dyad_keys = np.sort(np.minimum(tails, heads) * node_count + np.maximum(tails, heads))
        mutual_keys = dyad_keys[1:][dyad_keys[1:] == dyad_keys[:-1]]
        endpoints = np.divmod(mutual_keys, max(node_count, 1))
        return np.bincount(np.concatenate(endpoints), minlength=node_count)

    def _count_endpoints(self, endpoints: Array) -> Array:
        if self.counts is None:
            return np.bincount(endpoints, minlength=len(self.node_set))
        totals = np.zeros(len(self.node_set), np.int64)
        np.add.at(totals, endpoints, self.counts)
        return totals

    def _iter_labeled_ties(self, labels: Any) -> Iterable[tuple[Any, ...]]:
        tail_labels = map(labels.__getitem__, self.tails.tolist())
        head_labels = map(labels.__getitem__, self.heads.tolist())
        return zip(tail_labels, head_labels, strict=True)

    def _build_edge_rows(self, labels: Any) -> list[list[Any]]:
        """Return the labels of each tie, followed by its count if the network has counts."""
        ties = self._iter_labeled_ties(labels)
        if self.counts is None:
            return list(map(list, ties))
        return [[*tie, count] for tie, count in zip(ties, self.counts.tolist(), strict=True)]

    def to_raw_edges(self, keep_counts: bool) -> RawEdges:
        """Return the ties as a reader's output, with the original weights if `keep_counts`."""
        if keep_counts and self.raw_edges is not None:
            if self.dropped["weights"] and self.raw_edges.weights is None:
                raise InputError("The network's weights were dropped. Read it with counts=True.")
            return replace(self.raw_edges, nodes=self.node_set)
        weighted_count = 0 if self.counts is None else int((self.counts != 1).sum())
        missing = self.missing
        return RawEdges(
            self.node_set,
            self.tails,
            self.heads,
            directed=self.directed,
            dropped={"weights": weighted_count},
            notes=self.notes,
            weights=self.counts,
            missing_pairs=None if missing is None else np.vstack([missing.tails, missing.heads]),
            declares_missing=True,
        )

    def fill_missing(self) -> Network:
        """Return the network with its missing ties counted as observed and absent.

        Returns
        -------
        Network
            The same nodes, attributes and ties, with `missing` set to None.

        Examples
        --------
        >>> import polyergm as pe
        >>> nodes = {"kind": "undirected", "nodes": [1, 2, 3]}
        >>> network = pe.read({**nodes, "edges": [[1, 2]], "missing": [[2, 3]]})
        >>> network.fill_missing()
        <Network: undirected, 3 nodes, 1 tie>
        """
        raw_edges = self.raw_edges and replace(self.raw_edges, missing_pairs=None)
        return replace(self, missing=None, raw_edges=raw_edges)

    def to_networkx(self) -> Any:
        """Convert the network to a networkx graph.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            A graph with the node attributes, and with any counts as the edge attribute "weight".
            With two modes, the node attribute "bipartite" is 0 on the rows and 1 on the columns.
            If the modes share labels, the nodes are ("rows", label) and ("columns", label).

        Examples
        --------
        >>> import polyergm as pe
        >>> graph = pe.read([("Al", "Bo"), ("Bo", "Cy")]).to_networkx()
        >>> list(graph.edges)
        [('Al', 'Bo'), ('Bo', 'Cy')]
        """
        import networkx as nx

        if self.missing is not None:
            missing_ties = format_count(self.missing.tie_count, "missing tie")
            warn_data_notice(f"networkx cannot mark {missing_ties}. Pass missing=network.missing.")
        graph = nx.DiGraph() if self.directed else nx.Graph()
        labels_by_mode = self.node_set.labels_by_mode
        labels: Any = self.nodes
        if self.node_set.has_shared_labels:
            labels = [
                (mode_name, label)
                for mode_name, mode_labels in zip(MODE_NAMES, labels_by_mode, strict=True)
                for label in mode_labels
            ]
        for mode in range(len(labels_by_mode)):
            mode_attribute = {"bipartite": mode} if self.bipartite else {}
            graph.add_nodes_from(labels[self.node_set.get_mode_slice(mode)], **mode_attribute)
        for name, values in self.attributes.items():
            if name != "bipartite":
                items = zip(labels, values, strict=True)
                values_by_label = {label: value for label, value in items if value is not None}
                nx.set_node_attributes(graph, values_by_label, name)
        if self.counts is None:
            graph.add_edges_from(self._iter_labeled_ties(labels))
        else:
            graph.add_weighted_edges_from(self._build_edge_rows(labels))
        return graph

    def to_dict(self) -> dict[str, Any]:
        """Convert the network to JSON values, which `polyergm.read` reads back.

        Returns
        -------
        dict
            The "kind", the "nodes" including isolates, and the "edges", each followed by its
            count if the network has counts. Node attributes are not included. Labels other than
            integers are converted to strings. Any missing ties are under "missing".

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.read([("Al", "Bo")], nodes=["Al", "Bo", "Cy"]).to_dict()
        {'kind': 'undirected', 'nodes': ['Al', 'Bo', 'Cy'], 'edges': [['Al', 'Bo']]}
        """
        labels = to_json_labels(self.nodes)
        result = {
            "kind": self.kind,
            "nodes": self.node_set.to_json(),
            "edges": self._build_edge_rows(labels),
        }
        if self.missing is not None:
            result["missing"] = self.missing._build_edge_rows(labels)
        return result

    def summary(self) -> str:
        """Describe the network in one line.

        Returns
        -------
        str
            The kind of network, and its numbers of nodes and ties.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.read([("Al", "Bo"), ("Bo", "Cy")]).summary()
        'undirected, 3 nodes, 2 ties'
        """
        size = format_count(len(self.node_set), "node")
        if self.bipartite:
            row_count, column_count = self.node_set.adjacency_shape
            size = f"{format_count(row_count, 'row')}, {format_count(column_count, 'column')}"
        missing = "" if self.missing is None else f", {self.missing.tie_count:,} missing"
        return f"{self.kind}, {size}, {format_count(self.tie_count, 'tie')}{missing}"

    def __repr__(self) -> str:
        return f"<Network: {self.summary()}>"


@dataclass(frozen=True, eq=False, repr=False)
class Hypergraph(Network):
    """A `Network` whose ties are sets of nodes.

    Build one with `Network.from_hyperedges`, or with `polyergm.read` and ``hypergraph=True``.
    The inherited `tails` and `heads` are empty.

    Attributes
    ----------
    edges : tuple of tuple
        The hyperedges as tuples of labels, in increasing order of size.
    layers : mapping of int to ndarray
        For each size k, an array with k columns. Each row holds the sorted node indices of one
        hyperedge.

    Examples
    --------
    >>> import polyergm as pe
    >>> hypergraph = pe.read([{"Al", "Bo", "Cy"}, {"Al", "Di"}], hypergraph=True)
    >>> hypergraph.edges
    (('Al', 'Di'), ('Al', 'Bo', 'Cy'))
    """

    layers: Mapping[int, Array] = field(default_factory=dict)

    @classmethod
    def from_layers(cls, nodes: NodeSet, layers: Mapping[int, Array]) -> Hypergraph:
        """Build a hypergraph from distinct sorted rows of node indices, omitting empty layers."""
        no_endpoints = np.empty(0, np.int64)
        layers = {size: set_read_only(layers[size]) for size in sorted(layers) if len(layers[size])}
        return cls(nodes, no_endpoints, no_endpoints, directed=False, layers=layers)

    @property
    def kind(self) -> NetworkKind:
        """Always "hypergraph"."""
        return "hypergraph"

    @property
    def tie_count(self) -> int:
        """The number of hyperedges."""
        return sum(map(len, self.layers.values()))

    def select(self, sizes: Collection[int]) -> Hypergraph:
        """Keep the hyperedges of the given sizes.

        Parameters
        ----------
        sizes : collection of int
            The sizes to keep.

        Returns
        -------
        Hypergraph
            The selected hyperedges on all of the nodes. A note counts the others.

        Raises
        ------
        InputError
            If `sizes` is not a collection of integers.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Network.from_hyperedges([{"Al", "Bo", "Cy"}, {"Al", "Di"}]).select([3])
        <Network: hypergraph, 4 nodes, 1 hyperedge>
        """
        if not (isinstance(sizes, Collection) and all(isinstance(k, Integral) for k in sizes)):
            raise InputError(f"sizes must be a list of integers, such as [2, 3], got {sizes!r}.")
        layers = {size: rows for size, rows in self.layers.items() if size in sizes}
        notes = self.notes
        if omitted_count := self.tie_count - sum(map(len, layers.values())):
            omitted = format_count(omitted_count, "hyperedge")
            notes = (*notes, f"Left out {omitted} of other sizes, as asked.")
        return replace(self, layers=layers, notes=notes)

    def to_raw_hyperedges(self) -> RawHyperedges:
        """Return the hyperedges as a reader's output."""
        # The empty layer keeps the concatenations valid when there are no hyperedges.
        layers = [np.empty((0, 0), np.int64), *self.layers.values()]
        sizes = np.concatenate([np.full(len(layer), layer.shape[1]) for layer in layers])
        members = np.concatenate([layer.ravel() for layer in layers])
        return RawHyperedges(self.node_set, members, sizes, notes=self.notes)

    def _iter_labeled_ties(self, labels: Any) -> Iterable[tuple[Any, ...]]:
        for rows in self.layers.values():
            yield from (tuple(map(labels.__getitem__, row)) for row in rows.tolist())

    def to_networkx(self) -> Any:
        """Raise InputError, because networkx has no hypergraphs."""
        raise InputError("networkx has no hypergraphs. XGI takes one as Hypergraph(network.edges).")

    def summary(self) -> str:
        hyperedge_count = format_count(self.tie_count, "hyperedge")
        return f"hypergraph, {format_count(len(self.node_set), 'node')}, {hyperedge_count}"
