"""The public `read`, and the loading of any input as a Network, a Sample or a Statistic."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from polyergm.data.attributes import add_attribute_columns, merge_attributes
from polyergm.data.network import Hypergraph, Network
from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges, RawHyperedges
from polyergm.data.sample import Sample
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError
from polyergm.io.dispatch import Content, read_content
from polyergm.io.objects.adapters import convert_arrow
from polyergm.io.objects.graphs import ONE_MODE_HINT, merge_modes
from polyergm.io.options import InputLayout, ReadOptions
from polyergm.io.simplification import build_simple_hypergraph, build_simple_network
from polyergm.io.source_types import has_node_list, is_sample
from polyergm.io.streams import get_source_name, is_file_source, use_encoding
from polyergm.io.tables.node_lists import read_node_list
from polyergm.utils.formatting import format_label, format_list


def read(
    source: Any,
    *,
    nodes: Any = None,
    attributes: Any = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    hypergraph: bool = False,
    sizes: Collection[int] | None = None,
    counts: bool = False,
    header: bool | None = None,
    relation: Any = None,
    layout: InputLayout | None = None,
    encoding: str | None = None,
) -> Any:
    r"""Read a network, a sample of networks or a statistic from a file or a Python object.

    The format and the layout are detected from the input. An input that has two possible
    interpretations is refused, with the option that selects one.

    Parameters
    ----------
    source : path, file object, graph, DataFrame, array, list or mapping
        The data, as one of the following.

        - A path, an open file, or "-" for standard input: delimited text, Excel, Parquet,
          GraphML, GEXF, GML, Pajek, UCINET DL, Matrix Market, HIF or JSON. Text can be gzipped.
        - A directory or a glob pattern, whose files are the parts of one edge table.
        - A networkx or igraph graph, an XGI hypergraph, or a `Network`.
        - A pandas, Polars or pyarrow table, a NumPy or SciPy matrix, or a list of edges.
        - A list of any of these, or an array with three axes, for a sample of networks.
        - A mapping from block names to values, or a sequence of degrees, for a statistic.
    nodes : sequence, mapping, DataFrame or path, optional
        All nodes in order: a list of labels, ``{"rows": ..., "columns": ...}``, or a node table.
        An edge list needs it to include isolates. It also labels a matrix or a statistic.
    attributes : mapping, DataFrame or path, optional
        Node attributes: a node table, or a mapping from each attribute's name to its values, by
        label or in node order. If `source` does not list its nodes, a table also serves as `nodes`.
    directed : bool, optional
        Whether the ties are directed. By default, the direction that the source declares. An
        asymmetric matrix is directed, and an edge list that declares nothing is undirected.
    bipartite : bool, optional
        Whether the network has two modes. If True, the first column of an edge list holds the
        rows and the second holds the columns. If False, two modes are merged into one.
    hypergraph : bool, default False
        Whether each item or row of `source` is a hyperedge.
    sizes : collection of int, optional
        The sizes of the hyperedges to keep. It implies ``hypergraph=True``.
    counts : bool, default False
        Whether weights and repeated ties are the number of times that each tie was observed.
        If False, they are dropped.
    header : bool, optional
        Whether the first row of a table holds column names. By default, it is detected.
    relation : str, int or list, optional
        The relation to read from a source that has several, such as sheets, matrices or values
        of a column "relation": a name, a number counted from 1, or a list of those to merge.
        For a workbook, a list names a sheet and then values of its column of relations.
    layout : {"edge_list", "adjacency_list", "matrix", "hyperedge_list", "memberships"}, optional
        What each row of a table holds: a tie, a node followed by its neighbors, a row of a
        matrix, a hyperedge, or one member of a hyperedge. The last two imply
        ``hypergraph=True``. By default, the layout is detected if only one fits.
    encoding : str, optional
        The encoding of all text files that are read, such as "cp1252". The default is UTF-8.

    Returns
    -------
    Network, Hypergraph, Sample or Statistic
        A Sample, which is a sequence of networks, if `source` holds several.

    Raises
    ------
    InputError
        If the input is malformed or ambiguous, or contradicts an option.
    LimitError
        If the input exceeds a size limit.

    Warns
    -----
    DataNotice
        If loops, duplicate ties or weights are dropped, or a label looks like a mistake.

    See Also
    --------
    Network.from_edges, Network.from_adjacency, Network.from_biadjacency, Network.from_hyperedges

    Examples
    --------
    >>> import io
    >>> import polyergm as pe
    >>> pe.read([("Al", "Bo"), ("Bo", "Cy")], directed=True)
    <Network: directed, 3 nodes, 2 ties>
    >>> pe.read(io.StringIO("source,target\nAl,Bo\n"), nodes=["Al", "Bo", "Cy"])
    <Network: undirected, 3 nodes, 1 tie>
    >>> pe.read([[0, 1], [1, 0]], layout="matrix")
    <Network: undirected, 2 nodes, 1 tie>
    >>> pe.read({"degree": [1, 2, 2, 1]})
    <Statistic: degree of 4 nodes>
    """
    with use_encoding(encoding):
        read_options = ReadOptions(
            node_list=read_node_list(nodes),
            directed=directed,
            bipartite=bipartite,
            header=header,
            model_kind="hypergraph" if hypergraph or sizes is not None else None,
            counts=counts,
            relation=relation,
            layout=layout,
            resolve_sample=_keep_sample,
        )
        data = load_data(source, read_options, attributes)
    return data if sizes is None else select_hyperedge_sizes(data, sizes)


def _keep_sample(sample: Sample) -> Sample:
    """Accept a sample whose networks differ, since no model is known yet."""
    return sample


def select_hyperedge_sizes(
    data: Network | Sample | Statistic, sizes: Collection[int]
) -> Network | Sample:
    """Keep the hyperedges of the given sizes in a hypergraph, or in each of a sample."""
    if isinstance(data, Sample):
        return Sample(tuple(_select_sizes(network, sizes) for network in data))
    return _select_sizes(data, sizes)


def _select_sizes(data: Network | Statistic, sizes: Collection[int]) -> Hypergraph:
    if not isinstance(data, Hypergraph):
        raise InputError("Only hyperedges can be selected by size, and the input has none.")
    return data.select(sizes)


def load_data(
    source: Any, read_options: ReadOptions, attributes: Any = None
) -> Network | Sample | Statistic:
    """Read any supported `source`, and attach the node `attributes`."""
    source = convert_arrow(source)
    attributes = convert_arrow(attributes)
    node_table = None
    if attributes is not None and not isinstance(attributes, Mapping):
        node_table = _read_node_table(attributes)
        # If the source does not list its nodes, the table is the node list.
        if read_options.node_list is None and not has_node_list(source):
            read_options = replace(read_options, node_list=node_table)
            attributes = None
    _check_node_list_modes(read_options)
    if not read_options.expects_cells and is_sample(source, read_options):
        return _load_sample(source, read_options, attributes)
    data = _load_single_source(source, read_options)
    if isinstance(data, list):
        return _load_sample(data, replace(read_options, relation=None), attributes)
    if attributes is None:
        return data
    nodes = data.node_set
    if node_table is None:
        return replace(data, node_set=add_attribute_columns(nodes, attributes))
    # The table's attributes take precedence over those of the source.
    table_attributes = merge_attributes(node_table, nodes.without_attributes)
    return replace(data, node_set=merge_attributes(nodes, table_attributes))


def _read_node_table(attributes: Any) -> NodeSet:
    if not (is_file_source(attributes) or hasattr(attributes, "columns")):
        raise InputError(
            "attributes= must be a node table, its path, or a mapping of columns, "
            f"got a value of type {type(attributes).__name__}."
        )
    node_table = read_node_list(attributes)
    assert node_table is not None
    return node_table


def _check_node_list_modes(read_options: ReadOptions) -> None:
    has_two_modes = read_options.node_list is not None and read_options.node_list.is_two_mode
    is_one_mode_model = read_options.model_kind in ("undirected", "directed")
    if has_two_modes and is_one_mode_model and read_options.bipartite is None:
        raise InputError(
            f"The node list has two modes, and the model is for one mode. {ONE_MODE_HINT}"
        )


def _load_sample(
    sources: Sequence[Any], read_options: ReadOptions, attributes: Any
) -> Sample | Network:
    """Read each source as a network, in the node order of the first if it has the same nodes."""
    networks: list[Network] = []
    for number, source in enumerate(sources, 1):
        network = load_data(source, read_options, attributes)
        if not isinstance(network, Network):
            raise InputError(f"Item {number} of the sample is not a network.")
        first = networks[0] if networks else network
        if network.kind != first.kind:
            raise InputError(
                f"Network 1 of the sample is {first.kind}, and network {number} is "
                f"{network.kind}. Say which all are, with directed=True or directed=False."
            )
        if network.nodes != first.nodes or network.rows != first.rows:
            network = _align_sample_member(first, network, number, read_options, attributes)
        networks.append(network)
    sample = Sample(tuple(networks))
    return sample if read_options.resolve_sample is None else read_options.resolve_sample(sample)


def _align_sample_member(
    first: Network, network: Network, number: int, read_options: ReadOptions, attributes: Any
) -> Network:
    """Return `network` in the node order of `first`, or unchanged if it may have other nodes."""
    labels, first_labels = set(map(str, network.nodes)), set(map(str, first.nodes))
    has_same_shape = network.node_set.adjacency_shape == first.node_set.adjacency_shape
    if labels == first_labels and (has_same_shape or read_options.resolve_sample is None):
        aligned_options = replace(read_options, node_list=first.node_set.without_attributes)
        aligned_network = load_data(network, aligned_options, attributes)
        assert isinstance(aligned_network, Network)
        return aligned_network
    # Edge lists with common labels may be one set of nodes, of which each omits some isolates.
    has_unknown_isolates = (
        first.node_set.has_unknown_isolates or network.node_set.has_unknown_isolates
    )
    if read_options.resolve_sample is None or (has_unknown_isolates and labels & first_labels):
        raise InputError(
            "The networks of this sample must have the same nodes, but only one of networks 1 and "
            f"{number} has {format_list(sorted(labels ^ first_labels))}. Give all nodes with "
            "nodes=. For networks on different nodes, use a formula, and pass each as a graph or "
            "as read(ties, nodes=...)."
        )
    return network


def _load_single_source(source: Any, read_options: ReadOptions) -> Network | Statistic | list[Any]:
    if isinstance(source, Network) and _satisfies_options(source, read_options):
        return source
    content = read_content(source, read_options)
    if isinstance(content, tuple):
        return [_build_data(edges, source, read_options) for edges in content]
    return _build_data(content, source, read_options)


def _build_data(content: Any, source: Any, read_options: ReadOptions) -> Network | Statistic:
    """Validate a reader's output, and simplify its ties."""
    if is_file_source(source):
        _check_has_nodes(content, source, read_options)
    if read_options.relation is not None:
        content = _add_relation_to_form(content)
    if isinstance(content, RawHyperedges):
        if read_options.directed or read_options.bipartite:
            raise InputError("A hypergraph has no direction, and one mode.")
        return build_simple_hypergraph(content, read_options)
    if isinstance(content, RawEdges):
        return build_simple_network(merge_modes(content, read_options), read_options)
    return content


def _satisfies_options(network: Network, read_options: ReadOptions) -> bool:
    """Return whether reading `network` again with `read_options` would leave it unchanged."""
    counts_match = network.raw_edges is None if read_options.counts else network.counts is None
    return (
        counts_match
        and read_options.node_list is None
        and read_options.relation is None
        and not (read_options.bipartite is False and network.bipartite)
        and read_options.directed in (None, network.directed)
    )


def _check_has_nodes(content: Content, source: Any, read_options: ReadOptions) -> None:
    """Refuse a file that yields no node, since it was probably misread."""
    if isinstance(content, RawHyperedges):
        # Unlike ties, hyperedges are not yet aligned to the node list.
        is_empty = len(content.nodes) == 0 and not read_options.node_list
    elif isinstance(content, RawEdges):
        is_empty = len(content.nodes) == 0
    else:
        is_empty = isinstance(content, Statistic) and not any(map(len, content.numerators.values()))
    if is_empty:
        raise InputError(
            f"No node and no tie was found in {get_source_name(source)}. Check its format. "
            "For a network with no ties, list its nodes with nodes=."
        )


def _add_relation_to_form(content: Any) -> Any:
    """Record the selected relation in `content.form`, or raise InputError if there was none."""
    if not getattr(content, "relation", ""):
        raise InputError("The input has no relations to choose among. Leave out relation=.")
    form = f"{content.form or 'a table'}, relation {format_label(content.relation)}"
    return replace(content, form=form)
