"""Any file gives a network or a PolyergmError, and a huge one is refused in little memory."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import polyergm as pe

pytestmark = pytest.mark.filterwarnings("ignore::polyergm.DataNotice")

FUZZ_SETTINGS = settings(max_examples=50, derandomize=True, database=None, deadline=None)
SEED_TEXTS = {
    "edges": "Title\nsource,target,weight,type,relation\na,b,1,Directed,x\nb,c,2,Directed,x\n",
    "konect": "% bip unweighted\n% 3 2 3\n1 1\n1 2\n2 3\n",
    "snap": "# Directed graph\n# Nodes: 3 Edges: 2\n0\t1\n1\t2\n",
    "matrix": ",a,b,c\na,0,1,NA\nb,1,0,2\nc,0,1,0\n",
    "unlabeled matrix": "0 1 1 0\n1 0 0 1\n1 0 0 1\n0 1 1 0\n",
    "hyperedges": "node1,node2,node3\na,b,c\nb,d\n{a, c}\n",
    "market": "%%MatrixMarket matrix coordinate real symmetric\n% kind: x\n3 3 2\n2 1 1\n3 1 2\n",
    "dense market": "%%MatrixMarket matrix array integer general\n2 2\n0\n1\n1\n0\n",
    "pajek": '*Network n\n*Vertices 3 1\n1 "a"\n2 b\n*Arcs :1 "x"\n1 2 1\n*Edgeslist\n1: 1 2 3\n',
    "pajek matrix": "*Vertices 2\n*Matrix\n0 1\n1 0\n*Partition\n*Vertices 2\n1\n2\n",
    "dl": "dl n=2 nm=1 format=fullmatrix diagonal=present\nlabels:\na,b\ndata:\n0 1\n1 0\n",
    "dl embedded": "dl n=2 format=lowerhalf labels embedded\ndata:\na b\na 0\nb 1 0\n",
    "dl lists": "dl nr=2 nc=2 format=edgelist2\nrow labels:\na b\ndata:\n1 2 1\n2 1\n!\n",
    "gml": 'graph [ directed 1 node [ id 1 label "a" bipartite 0 ] node [ id 2 x [ y 1 ] ]\n'
    "edge [ source 1 target 2 value 3 ] ]",
    "graphml": '<graphml><key id="w" for="edge" attr.name="weight" attr.type="double"><default>1'
    '</default></key><graph edgedefault="directed"><node id="n0"/><edge source="n0" target="n1">'
    '<data key="w">2</data></edge></graph></graphml>',
    "hif": '{"nodes": [{"node": 1, "attrs": {"a": 1}}], "edges": [{"edge": 1, "weight": 2}], '
    '"incidences": [{"edge": 1, "node": 1}, {"edge": 1, "node": "b"}]}',
    "statistic": '{"out_degree": {"a": 1, "b": "1/2"}, "in_degree": [0.5, 1], "mutual": 0}',
    "network": '{"kind": "bipartite", "nodes": {"rows": [1], "columns": [2]}, "edges": [[1, 2]]}',
    "cells": "cell,count\n00,1\n01,2\n10,3\n11,4\n",
    "nodes": "id,side,age\na,row,1\nb,column,NA\n",
}
FUZZ_TOKENS = ["", " ", "\n", ",", '"', "0", "1", "3", "-1", "1e999", "9" * 30, "9" * 5000]
FUZZ_TOKENS += ["²", "٣", "nan"]
FUZZ_TOKENS += ["[", "]", "[]", "{}", "null", "true", "\\", "\ud800", *"&<*%#:=\t"]
READ_OPTIONS = [
    {},
    {"bipartite": True},
    {"bipartite": False},
    {"directed": True},
    {"directed": False},
]
READ_OPTIONS += [{"counts": True}, {"hypergraph": True}, {"header": True}, {"header": False}]
READ_OPTIONS += [{"relation": "x"}, {"relation": 1}, {"nodes": [*"abc"]}, {"nodes": [1, 2, 3]}]
READ_OPTIONS += [{"nodes": {"rows": ["a", "b"], "columns": [1, 2]}}]


@st.composite
def draw_mutated_text(draw, seed_text):
    tokens = re.findall(r"\w+|\W", seed_text)
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(tokens)))
        replacements = (
            st.sampled_from(FUZZ_TOKENS)
            | st.sampled_from(tokens or FUZZ_TOKENS)
            | st.text(max_size=3)
        )
        tokens[start : start + draw(st.sampled_from([0, 1, 1, 1, 3, 20]))] = [draw(replacements)]
    return "".join(tokens)


@pytest.mark.parametrize("name", SEED_TEXTS)
@settings(
    FUZZ_SETTINGS, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)
@given(data=st.data(), options=st.sampled_from(READ_OPTIONS))
def test_any_text_gives_a_network_or_an_error(name, data, options, tmp_path):
    path = tmp_path / "input"
    path.write_text(data.draw(draw_mutated_text(SEED_TEXTS[name])), "utf-8", "surrogatepass")
    with suppress(pe.PolyergmError):
        result = pe.read(path, **options)
        json.dumps(result.to_dict())
        if isinstance(result, pe.Network):
            assert all(set(edge) <= set(result.nodes) for edge in result.edges)
            assert len(set(result.rows)) == len(result.rows)
    for read_file in [
        lambda: pe.read([("a", "b")], nodes=path),
        lambda: pe.statistic([("a", "b"), ("b", "c")], pe.Beta(trials=path)),
        lambda: pe.statistic(path, pe.LogLinear([[1, 1, 1, 1]])),
        lambda: pe.LogLinear(path),
    ]:
        with suppress(pe.PolyergmError):
            read_file()


@FUZZ_SETTINGS
@given(st.binary())
@example(b"\xef\xbb\xbf")
def test_any_bytes_give_a_network_or_an_error(content):
    with suppress(pe.PolyergmError):
        assert pe.read(io.BytesIO(content)).summary()


def build_gzip_bomb(line, member_count):
    """Return a gzip file whose members each expand to a megabyte."""
    return gzip.compress(line * (2**20 // len(line))) * member_count


def write_oversized_files(directory):
    billion = 10**9
    texts = {
        "a.net": f"*Vertices {billion}\n*Edges\n1 2\n",
        "a.dl": f"dl n={billion} format=edgelist1\ndata:\n1 2\n",
        "b.dl": "dl n=40000000\ndata:\n0 1\n",
        "c.dl": "dl n=2 nm=40000000 format=edgelist1\ndata:\n1 2\n",
        "a.mtx": f"%%MatrixMarket matrix coordinate pattern general\n{billion} {billion} 1\n1 2\n",
        "b.mtx": f"%%MatrixMarket matrix coordinate pattern general\n5 5 {billion**2}\n1 2\n",
        "c.mtx": "%%MatrixMarket matrix array real general\n40000000 40000000\n1\n",
        "out.a": f"% sym unweighted\n% 1 {billion} {billion}\n1 2\n",
        "a.json": json.dumps({"n": billion, "edges": 1, "triangles": 0}),
        "b.json": '{"degree":' + "[" * 10**6,
        "a.gml": "graph [" + " a [" * 10**6,
        "a.graphml": '<!DOCTYPE g [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>',
        "b.graphml": "<graphml><graph>" + "<node id='a'><graph>" * 10**5,
    }
    for name, text in texts.items():
        (directory / name).write_text(text)
    (directory / "a.csv.gz").write_bytes(build_gzip_bomb(b"1,2\n", 3000))
    (directory / "b.csv.gz").write_bytes(build_gzip_bomb(b"a", 500))
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["CA1048576"] = 1
    workbook.save(directory / "a.xlsx")
    return sorted(directory.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux.")
def test_oversized_files_are_refused_under_a_memory_limit(tmp_path):
    script = """
import resource, sys
from polyergm.cli.main import main
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
print(*(main(["check", name]) for name in sys.argv[1:]))
"""
    paths = write_oversized_files(tmp_path)
    command = [sys.executable, "-c", script, *paths]
    process = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    )
    assert process.stdout.split() == ["2"] * len(paths), process.stderr
    assert process.stderr.count("limit") >= 9
