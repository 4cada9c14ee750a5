"""In every input format, a release reads one more tie as exactly one more tie, or refuses."""

import io
import json
from contextlib import suppress
from itertools import combinations, permutations

import numpy as np
import openpyxl
import pandas as pd
import pytest
from oracles.enumeration import iter_subsets
from oracles.r_files import write_network

import polyergm as pe
from polyergm.io.file_formats import FILE_FORMATS, detect_text_format
from polyergm.privacy.inputs import ConfidentialInput, bind_public_model

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
NODES = range(4)
ARCS = [arc for arc in permutations(NODES, 2) if arc[0] in (0, 2)]


def format_arcs(arcs, first_index=0):
    return "".join(f"{tail + first_index} {head + first_index}\n" for tail, head in arcs)


def count_nodes(arcs):
    return max(map(max, arcs), default=0) + 1


def get_endpoints(arcs):
    return {node for arc in arcs for node in arc}


def build_table(arcs):
    return pd.DataFrame(arcs, columns=["source", "target"], dtype=int)


def build_crosstab(arcs):
    table = build_table(arcs)
    return pd.crosstab(table.source, table.target)


def format_pajek_arcs(arcs):
    return f"*Vertices {count_nodes(arcs)}\n*Arcs\n{format_arcs(arcs, 1)}"


def format_pajek_edges_and_matrix(arcs):
    entries = " ".join(str(int((tail, head) in arcs)) for tail in NODES for head in NODES)
    return f"*Vertices 4\n*Edges\n2 4\n*Matrix\n{entries}"


def format_matrix_market(arcs):
    size = count_nodes(arcs)
    banner = "%%MatrixMarket matrix coordinate pattern general"
    return f"{banner}\n{size} {size} {len(arcs)}\n{format_arcs(arcs, 1)}"


def format_gml(arcs):
    """The labels are duplicated only in some networks."""
    nodes = "".join(
        f'node [ id {node} label "{min(node + 1, 3)}" ]' for node in get_endpoints(arcs)
    )
    edges = "".join(f"edge [ source {tail} target {head} ]" for tail, head in arcs)
    return f"graph [ directed 1 {nodes} {edges} ]"


def format_xml_elements(arcs):
    nodes = "".join(f'<node id="{node}"/>' for node in get_endpoints(arcs))
    edges = "".join(f'<edge source="{tail}" target="{head}"/>' for tail, head in arcs)
    return nodes, edges


def format_graphml(arcs):
    nodes, edges = format_xml_elements(arcs)
    return f'<graphml><graph edgedefault="directed">{nodes}{edges}</graph></graphml>'


def format_gexf(arcs):
    nodes, edges = format_xml_elements(arcs)
    elements = f"<nodes>{nodes}</nodes><edges>{edges}</edges>"
    return f'<gexf><graph defaultedgetype="directed">{elements}</graph></gexf>'


def format_ucinet(arcs):
    return f"dl n=4 format=edgelist1\nlabels embedded\ndata:\n{format_arcs(arcs)}"


def format_network_json(arcs):
    return json.dumps(pe.Network.from_edges(arcs, directed=True).to_dict())


def write_excel(arcs, path):
    workbook = openpyxl.Workbook()
    for row in [("source", "target"), *arcs]:
        workbook.active.append(row)
    workbook.create_sheet("nodes").append([1, 3])
    workbook.save(path)


def write_parquet(arcs, path):
    build_table(arcs).to_parquet(path)


def write_statnet(arcs, path):
    edges = [{"inl": head + 1, "outl": tail + 1, "atl": {"na": False}} for tail, head in arcs]
    write_network(path, [{"vertex.names": node} for node in NODES], edges, directed=True)


# Each key is the name in FILE_FORMATS, and a variant. Most files omit the isolates.
TEXT_FORMATTERS = {
    ("pajek", "arcs"): format_pajek_arcs,
    ("pajek", "edges and matrix"): format_pajek_edges_and_matrix,
    ("matrix_market", "coordinates"): format_matrix_market,
    ("gml", "duplicate labels"): format_gml,
    ("graphml", "arcs"): format_graphml,
    ("gexf", "arcs"): format_gexf,
    ("ucinet", "embedded labels"): format_ucinet,
    ("json", "network"): format_network_json,
    ("json", "pairs"): json.dumps,
    ("delimited", "edges"): format_arcs,
    ("delimited", "indexed edges"): lambda arcs: pd.DataFrame(arcs).to_csv(),
    ("delimited", "crosstab"): lambda arcs: build_crosstab(arcs).to_csv(index_label=""),
}
# A release may refuse these variants for every network.
REFUSABLE_VARIANTS = {"indexed edges", "crosstab"}
BINARY_WRITERS = {
    "excel": (write_excel, ".xlsx"),
    "parquet": (write_parquet, ".parquet"),
    "statnet": (write_statnet, ".rds"),
}


def compute_neighbor_distances(create_source):
    """Return the L1 distances between the statistics of the neighbors that are both accepted."""
    bound_model, node_list = bind_public_model(pe.P1("zero"), NODES, None, None)
    statistics = {}
    for arcs in iter_subsets(ARCS):
        source = create_source(list(arcs))
        with suppress(pe.InputError):
            network = ConfidentialInput(source).read_network(bound_model, node_list, None)
            statistics[frozenset(arcs)] = pe.statistic(network, bound_model.model).flat_numerators
    return {
        int(np.abs(statistics[first] - statistics[second]).sum())
        for first, second in combinations(statistics, 2)
        if len(first ^ second) == 1
    }


def test_every_file_format_has_a_neighbor_test():
    assert {name for name, _ in TEXT_FORMATTERS} | set(BINARY_WRITERS) == set(FILE_FORMATS)


@pytest.mark.parametrize(("format_name", "variant"), TEXT_FORMATTERS)
def test_one_arc_in_a_text_file_changes_two_counts(format_name, variant):
    format_text = TEXT_FORMATTERS[format_name, variant]
    assert detect_text_format(format_text(ARCS), "ties") == format_name
    distances = compute_neighbor_distances(lambda arcs: io.StringIO(format_text(arcs)))
    assert distances <= {2}
    assert distances or variant in REFUSABLE_VARIANTS


@pytest.mark.parametrize("format_name", BINARY_WRITERS)
def test_one_arc_in_a_binary_file_changes_two_counts(format_name, tmp_path):
    write_file, suffix = BINARY_WRITERS[format_name]
    assert suffix in FILE_FORMATS[format_name].suffixes

    def create_file(arcs):
        path = tmp_path / f"ties{suffix}"
        write_file(arcs, path)
        return path

    assert compute_neighbor_distances(create_file) == {2}


def build_unnamed_crosstab(arcs):
    return build_crosstab([*arcs, (1, 0), (3, 1)]).rename_axis(index=None, columns=None)


@pytest.mark.parametrize("build_frame", [build_crosstab, build_unnamed_crosstab])
def test_one_arc_in_a_crosstab_changes_two_counts(build_frame):
    assert compute_neighbor_distances(build_frame) <= {2}
