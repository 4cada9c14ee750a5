"""The NumPy, in-memory and out-of-core bulk readers agree with the row-by-row reader."""

import gzip
import pickle
from unittest.mock import Mock

import duckdb
import numpy as np
import pandas as pd
import pytest

import polyergm as pe
from polyergm.io import files
from polyergm.io.bulk import dispatch, file_selection, integer_files, scans
from polyergm.io.bulk.out_of_core import OutOfCoreNetwork
from polyergm.io.text.delimited import parse_integer_rows

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")


@pytest.fixture(params=["numpy", "in_memory", "out_of_core"])
def read_in_bulk(request, monkeypatch):
    """Return `pe.read` with one of the bulk readers forced, however small the source."""
    is_out_of_core = request.param == "out_of_core"

    def read(source, **options):
        with monkeypatch.context() as patch:
            patch.setattr(file_selection, "MIN_BULK_BYTES", 0)
            patch.setattr(dispatch, "MIN_BULK_PARQUET_ROWS", 0)
            patch.setattr(integer_files, "_CHUNK_BYTES", 64)
            if request.param == "in_memory":
                patch.setattr(dispatch, "read_integer_part", lambda *_: None)
            if is_out_of_core:
                patch.setattr(file_selection, "OUT_OF_CORE_ROW_THRESHOLD", 0)
            patch.setattr(files, "_read_row_by_row", lambda *_: pytest.fail("Read row by row."))
            network = pe.read(source, **options)
        assert isinstance(network, OutOfCoreNetwork) == is_out_of_core
        return network

    return read


def summarize_network(network):
    model = pe.P1("dyadic") if network.directed else None
    statistic = pe.statistic(network, model).to_dict()
    edge_type = frozenset if network.kind == "undirected" else tuple
    return network.summary(), dict(network.dropped), statistic, set(map(edge_type, network.edges))


def draw_edge_table(seed, labels, row_count=60):
    rng = np.random.default_rng(seed)
    sources, targets = np.array(labels, object)[rng.integers(0, len(labels), (2, row_count))]
    return pd.DataFrame({"source": sources, "target": targets})


LABELS = {
    "dense": range(9),
    "sparse": [3, 10**17, 25, 1000, 7, 0, 99],
    "padded": ["7", "007", "70", "0", "00", "8"],
    "text": ["Na", "007", "7", "Zoe\u0308", "Zo\u00eb", "it's", 'a "b"', "x,y", "1e3", "+7"],
}
FRAME = draw_edge_table(1, range(1, 12))
CSV = FRAME.to_csv(index=False)
BODY = CSV.partition("\n")[2]
CSV_VARIANTS = {
    "no header": BODY,
    "title": '\ufeffFriends, "spring"\n\n# note\n' + CSV,
    **{repr(separator): CSV.replace(",", separator) for separator in (";", "\t", " ", ", ")},
    **{
        repr(line_end): ("Title\n\n" + CSV).replace("\n", line_end)
        for line_end in ("\r\n", "\r", "\n\n", "\n,\n")
    },
    "late leading zero": CSV + "07,3\n",
    "late text label": CSV + "1e1,3\n",
    "concatenated": CSV + CSV,
    "concatenated, with spaces": (CSV + CSV).replace(",", ", "),
    "index": FRAME.to_csv(),
    "snap": "# Directed graph\n# Nodes: 11 Edges: 60\n" + BODY.replace(",", "\t"),
    "konect": "% bip unweighted\n% 60 14 12\n" + BODY.replace(",", " ").replace("\n", " \n"),
    "weights": FRAME.assign(weight=[0, 1, 2.5] * 20).to_csv(index=False, sep=";", decimal=","),
    "booleans": FRAME.assign(tie=["yes", "FALSE", "1"] * 20, note="x").to_csv(index=False),
    "extra columns": FRAME.assign(km=[1, 2, None] * 20, sex="f").to_csv(index=False),
    "gephi": FRAME.assign(Type="Undirected", Id=range(60)).to_csv(index=False),
}


@pytest.mark.parametrize("label_set", LABELS)
@pytest.mark.parametrize("options", [{"directed": True}, {"directed": False}, {"bipartite": True}])
def test_labels_direction_and_dropped_rows_agree(read_in_bulk, label_set, options, write):
    path = write(draw_edge_table(0, LABELS[label_set]).to_csv(index=False))
    network = read_in_bulk(path, **options)
    expected = pe.read(path, **options)
    assert summarize_network(network) == summarize_network(expected)
    # The out-of-core reader sorts text labels, instead of keeping their order of appearance.
    is_sorted = label_set == "text" and isinstance(network, OutOfCoreNetwork)
    assert network.nodes == expected.nodes or is_sorted


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_agree(read_in_bulk, variant, write):
    path = write(CSV_VARIANTS[variant])
    options = {} if variant in ("snap", "konect") else {"directed": False}
    network = read_in_bulk(path, **options)
    expected = pe.read(path, **options)
    assert summarize_network(network) == summarize_network(expected)
    assert set(network.notes) == set(expected.notes)


@pytest.mark.parametrize("label_set", ["dense", "text"])
def test_parts_in_mixed_formats_equal_the_single_file(read_in_bulk, label_set, tmp_path):
    frame = draw_edge_table(2, LABELS[label_set]).assign(relation=["a'", "b"] * 30)
    directory = tmp_path / "it's [1]"
    (directory / "year=1").mkdir(parents=True)
    frame[:20].to_csv(directory / "part-0.csv", index=False)
    second_part = frame[20:30].to_csv(index=False, header=label_set == "text")
    (directory / "part-1.csv.gz").write_bytes(gzip.compress(second_part.encode()))
    frame[30:40].iloc[:, ::-1].to_csv(directory / "part-2.tsv", index=False, sep="\t")
    frame[40:].to_parquet(directory / "year=1" / "part-3.parquet")
    frame[:0].to_csv(directory / "part-4.csv", index=False)
    (directory / "_SUCCESS").write_text("done")
    single_file = tmp_path / "all.csv"
    frame.to_csv(single_file, index=False)
    nodes = ["Alone", *reversed(pe.read(single_file, directed=True, relation="b").nodes)]
    options = {"directed": True, "relation": "a'", "nodes": nodes}
    expected = summarize_network(pe.read(single_file, **options))
    assert summarize_network(read_in_bulk(directory, **options)) == expected
    pattern = str(tmp_path / "it*" / "**" / "part-*")
    assert summarize_network(read_in_bulk(pattern, **options)) == expected


@pytest.mark.parametrize("dtype", [int, float, str, "category", "uint64"])
def test_parquet_of_any_dtype_agrees_with_csv(read_in_bulk, dtype, tmp_path, write):
    FRAME.astype(int).astype(dtype).to_parquet(tmp_path / "a.parquet")
    network = read_in_bulk(tmp_path / "a.parquet", directed=True)
    assert summarize_network(network) == summarize_network(pe.read(write(CSV), directed=True))


def test_error_names_the_cause(read_in_bulk, write, tmp_path):
    with pytest.raises(pe.InputError, match=r"Line 64 of .* lacks one endpoint"):
        read_in_bulk(write(CSV + "\n\n5,\n1,2\n"))
    with pytest.raises(pe.InputError, match="looks directed"):
        read_in_bulk(write(CSV))
    pd.DataFrame({"source": [1, 2], "target": [2, None]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(pe.InputError, match=r"Row 2 of .* lacks one endpoint"):
        read_in_bulk(tmp_path / "a.parquet")
    (tmp_path / "parts").mkdir()
    for text, cause in [
        (CSV + "1,2,3\n", "Line: 62"),
        (CSV + "# the, end\n", "a comment"),
        ("source,target,weight\n1,2,\n", "weight is missing"),
        ("source,target,liking\n" + "1,2,1\n" * 60 + "1,3,0\n", "'liking' may hold weights"),
    ]:
        with pytest.raises(pe.InputError, match=cause):
            read_in_bulk(write(text, "parts/a.csv").parent, directed=True)


def test_later_part_must_have_the_columns_of_the_first(write, tmp_path):
    write("donor,recipient\nA,B\n", "a.csv")
    write("Recipient,Donor\nA,C\n", "b.tab")
    assert set(pe.read(tmp_path, header=True, directed=True).edges) == {("A", "B"), ("C", "A")}
    write("id,group\nA,x\n", "nodes.csv")
    with pytest.raises(pe.InputError, match=r"nodes\.csv: It lacks the header"):
        pe.read(tmp_path, header=True)


def test_irregular_file_falls_back_to_the_row_by_row_reader(write, monkeypatch):
    expected = summarize_network(pe.read(write(CSV), directed=True))
    monkeypatch.setattr(file_selection, "MIN_BULK_BYTES", 0)
    for text in (CSV + "# the end\n", CSV.replace(",", "  "), CSV.replace("\n", ",,,\n")):
        assert summarize_network(pe.read(write(text), directed=True)) == expected


def test_out_of_core_network_loads_its_ties_lazily(write, monkeypatch):
    path = write(CSV)
    expected = pe.fit(path, pe.P1(), extended=True).loglik
    monkeypatch.setattr(file_selection, "MIN_BULK_BYTES", 0)
    monkeypatch.setattr(file_selection, "OUT_OF_CORE_ROW_THRESHOLD", 0)
    network = pickle.loads(pickle.dumps(pe.read(path, directed=True)))
    write(CSV + "".join(f"1,{target}\n" for target in range(2, 12)))
    assert pe.fit(network, pe.P1(), extended=True).loglik == pytest.approx(expected)
    with pytest.raises(pe.InputError, match="have changed"):
        pe.exact_test(network, pe.P1())


@pytest.mark.parametrize(("last_row", "connection_count"), [("", 0), ("07,3\n", 1)])
def test_bulk_file_is_inspected_once(last_row, connection_count, write, monkeypatch):
    monkeypatch.setattr(file_selection, "MIN_BULK_BYTES", 0)
    monkeypatch.setattr(scans, "detect_edge_layout", Mock(wraps=scans.detect_edge_layout))
    monkeypatch.setattr(duckdb, "connect", Mock(wraps=duckdb.connect))
    pe.read(write(CSV + last_row), directed=True)
    assert scans.detect_edge_layout.call_count == 1
    assert duckdb.connect.call_count == connection_count


def test_small_parquet_file_opens_one_connection(tmp_path, monkeypatch):
    FRAME.astype(int).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(duckdb, "connect", Mock(wraps=duckdb.connect))
    pe.read(tmp_path / "a.parquet", directed=True)
    assert duckdb.connect.call_count == 1


def test_integer_rows_are_parsed_only_if_they_print_as_typed():
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 10 ** rng.integers(1, 19, (500, 3)))
    text = "\r\n".join("|".join(map(str, row)) for row in numbers)
    assert parse_integer_rows(text.encode(), "|", 3).tolist() == numbers.tolist()
    irregular_lines = ["1|2", "1|2|3|4", "1||3", "\n1|2|3", "1||03"]
    noncanonical_cells = ["02", "00", "-3", "+3", "3.0", " 3", "9" * 19, "9" * 30]
    for line in irregular_lines + [f"1|2|{cell}" for cell in noncanonical_cells]:
        assert parse_integer_rows(f"{text}\n{line}".encode(), "|", 3) is None
    assert parse_integer_rows(b"||\n", "|", 3) is None
    assert parse_integer_rows(b"\n", "|", 1) is None
