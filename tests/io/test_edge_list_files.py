"""Edge-list files in any common dialect are read correctly, or raise an error with the cause."""

import gzip
import json
import random
import warnings
from fractions import Fraction

import pytest

import polyergm as pe

BODY = "Al,Bo\nBo,Cy\nCy,Al\nCy,Di\n"
CSV = "source,target\n" + BODY
DEGREES = {"degree": {"Al": 2, "Bo": 2, "Cy": 3, "Di": 1}}


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        BODY,
        CSV.rstrip(),
        "\ufeff" + CSV,
        *(CSV.replace(",", separator) for separator in (";", "\t", "|", " ", ", ", "  ")),
        *(BODY.replace(",", separator) for separator in (";", "\t", " ")),
        *(CSV.replace("\n", line_end) for line_end in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        *(
            header + "\n" + BODY
            for header in ("SOURCE,Target", "from,to", "Node 1,Node 2", "#source,target")
        ),
        "Friends, spring term\n\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        "# a comment\n" + BODY + "% another, with a comma\n",
        '"source","target"\n"Al","Bo"\n"Bo","Cy"\n"Cy","Al"\n"Cy","Di"\n',
        ",target,year,source\n0,Al,2001,Bo\n1,Bo,2001,Cy\n2,Cy,2002,Al\n3,Cy,,Di\n",
        "0,1\n" + BODY,
        BODY.replace(",", " ").replace("\n", " {'a': 1, 'b': 2}\n"),
        BODY.replace(",", " ").replace("\n", " 1,0\n"),
        "," + BODY.replace("\n", "\n,"),
        '"X1" "X2"\n"1" "Al" "Bo"\n"3" "Bo" "Cy"\n"4" "Cy" "Al"\n"9" "Cy" "Di"\n',
        "t,i,j\n1,Al,Bo\n1,Bo,Cy\n1,Cy,Al\n1,Cy,Di\n",
        "\ufeffsource,target\nAl,Bo\nBo,Cy\n\ufeffsource,target\nCy,Al\nCy,Di\n",
        '"from" "to"\n"1" "Al" "Bo"\n"2" "Bo" "Cy"\n"3" "Cy" "Al"\n"4" "Cy" "Di"\n',
        "who,whom,visits\n" + BODY.replace("\n", ",1\n"),
        "who,whom,weight\n" + BODY.replace("\n", ",1\n"),
        BODY.replace(",", " ").replace("\n", " {}\n"),
        "source,target\nAl,Bo\nBo,Cy\nsource,target\nCy,Al\nCy,Di\n",
    ],
)
def test_formatting_variants_give_the_same_network(write, text):
    assert pe.statistic(write(text)).to_dict() == DEGREES


def test_gzip_file_is_decompressed(write):
    assert pe.statistic(write(gzip.compress(CSV.encode()), "edges.csv.gz")).to_dict() == DEGREES


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("10,2\n2,1\n", ("1", "2", "10")),
        ("x,y\n10,2\n2,1\n", ("1", "2", "10")),
        ("7,007\n7,8\n", ("7", "8", "007")),
        ("1,99999999999999999999\n", ("1", "99999999999999999999")),
        ("source;target\nFox, Al;Fox, Bo\n", ("Fox, Al", "Fox, Bo")),
        ("#a,#b\n#b,#c\n", ("#a", "#b", "#c")),
        ("from,to\nto,be\nbe,from\n", ("from", "to", "be")),
        ("source,target\nZo\u00eb,Al\nZoe\u0308,Bo\n", ("Zo\u00eb", "Al", "Bo")),
    ],
)
def test_labels_stay_as_typed(write, text, nodes):
    assert pe.read(write(text)).nodes == nodes


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (CSV + "AL,Di\n", "Al / AL"),
        ("source,target\nZA,NA\n", "Read NA as the name of a node"),
        ("Friends\n" + BODY, "as a title"),
        ("Wave,1\n" + BODY, "as a title"),
    ],
)
def test_uncertain_interpretation_issues_a_notice(write, text, notice):
    with pytest.warns(pe.DataNotice, match=notice):
        pe.read(write(text))


def test_file_can_declare_its_direction_and_modes(write):
    assert pe.read(write("# Directed graph: votes\n1\t2\n")).directed
    assert pe.read(write("Source,Target,Type\na,b,Directed\n")).directed
    assert pe.read(write("% bip unweighted\n1 3\n2 3\n")).bipartite


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "Ed\n", "Line 6 .* lacks one endpoint"),
        (CSV + ",Ed\n", "Line 6 .* lacks one endpoint"),
        ("1\n2,3\n3,4\n", "Line 1 .* lacks one endpoint"),
        (CSV + "Fox, Ed,Al\n", "Line 6 .* 3 cells"),
        (CSV + 'Al,"Ed\nBo,Di\n', "Line 6 .* never closed"),
        ("Al Fox Bo Fox\nBo Fox Cy Fox\n", "more than two words"),
        ("who,whom\n" + BODY, "may be a header"),
        ("Friends, 2019\nwho,whom\n" + BODY, "may be a header"),
        ("id,friend,since\n1,2,2010\n2,3,2011\n3,4,2010\n", "'id' seems to hold nodes"),
        ("wave,who,whom\n1,11,12\n1,12,13\n2,13,11\n", "'whom' seems to hold nodes"),
        ("1385982020 4 6\n1385982020 6 9\n1385982040 9 4\n", "seems to hold nodes"),
        ("nodedef>name VARCHAR\na\n", "GDF"),
        ("1,2\n2,3\n3,NaN\n", "NaN"),
        ("target,weight\na,1\n", "source and target"),
        ("node,degree\nAl,1\nBo,1\n", "describe nodes"),
        ("0,1,1,0,2\n1,0,1,3,0\n1,1,0,0,5\n", "matrix"),
        ("a,b,c\nb,c,d\na,d,e\n", "hyperedges"),
        ("1 2 3 4\n2 3 5\n3 4\n", "hyperedges"),
        ("source,target,liking\na,b,1\nb,c,0\n", "'liking' holds zeros"),
        ('{"nodes": [], "links": []}', "not a statistic"),
        ("id,seats,ties,wealth\na,5,2,10\nb,6,3,36\n", "source and target"),
        ("digraph { a -> b }", "DOT"),
        ("", "empty"),
        (CSV.encode("utf-16"), "UTF-8"),
        ('{"degree": [1, 1]', "not valid JSON"),
        ('{"degree": [1, NaN]}', "NaN"),
        ('{"degree": {"a": 1, "a": 2}}', "more than once"),
        ("[" * 100_000, "limit of 100 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_names_the_cause(write, text, cause):
    with pytest.raises(pe.InputError, match=cause):
        pe.read(write(text))


def test_header_option_resolves_an_ambiguous_first_row(write):
    path = write("who,whom\n" + BODY)
    assert [len(pe.read(path, header=header).nodes) for header in (True, False)] == [4, 6]


@pytest.mark.parametrize(
    "text",
    [
        "id\nEd\nAl\nBo\nCy\nDi\n",
        "Ed\nAl\nBo\nCy\nDi\n",
        "id,v1,v2\nEd,1,2\nAl,1,2\nBo,1,2\nCy,1,2\nDi,1,2\n",
        ",sex\nEd,m\nAl,m\nBo,f\nCy,f\nDi,f\n",
        "Vertex,ID\nEd,3\nAl,4\nBo,5\nCy,6\nDi,7\n",
        "Roster\nage;ID\n1;Ed\n2;Al\n\n3;Bo\n;Cy\n5;Di\n",
    ],
)
def test_node_file_gives_isolates_and_order(write, text):
    network = pe.read(write(CSV), nodes=write(text, "nodes.csv"))
    assert network.nodes == ("Ed", "Al", "Bo", "Cy", "Di")


@pytest.mark.parametrize("header", ["0", '"x"', "family"])
def test_unknown_node_file_header_is_refused(write, header):
    with pytest.raises(pe.InputError, match='Head their column "id"'):
        pe.read(write(CSV), nodes=write(header + "\nAl\nBo\nCy\nDi\n", "nodes.csv"))


def test_node_file_assigns_modes(write):
    nodes = write("id,side\n1,row\n2,row\n1,column\n", "nodes.csv")
    assert pe.statistic(write("source,target\n2,1\n"), nodes=nodes) == {
        "rows": [0, 1],
        "columns": [1],
    }


def test_integer_node_list_matches_text_labels(write):
    assert pe.read(write("0,2\n"), nodes=range(3)).edges == ((0, 2),)


def test_statistic_with_isolates_and_fractions_round_trips_through_json(write):
    statistic = pe.statistic({"degree": {"Al": Fraction(1, 3), "Bo": Fraction(1, 3), "Cy": 0}})
    restored = pe.read(write(json.dumps(statistic.to_dict()), "statistic.json"))
    assert (restored.nodes, restored.denominator, restored) == (statistic.nodes, 3, statistic)


def test_random_hyperedge_count_and_option_files_raise_only_input_error(write):
    rng = random.Random(0)
    outcome_types = set()
    cells = ["edge", "node", "members", "count", "trials", "cell", "V1", "w", "a", "b", "NA", ""]
    cells += ["0", "1", "2", "3", "0", "1", "1.0", '"a,b"', "{1,2}", "[]", "(", '"']
    ring = [(0, 1), (1, 2), (2, 3), (3, 0)]
    readers = [
        lambda path: pe.read(path, hypergraph=True, header=rng.choice([None, True, False])),
        lambda path: pe.statistic(path, pe.LogLinear.hierarchical((2, 2), [(0,)])),
        lambda path: pe.statistic([0, 0], pe.LogLinear([[1, 1]], "binomial", trials=path)),
        lambda path: pe.statistic(ring, pe.ERGM("edgecov('w')", covariates={"w": path})),
        pe.LogLinear,
    ]
    for _ in range(1500):
        width = rng.randrange(1, 6)
        separator = rng.choice(",,; ")
        row_lengths = [width - (rng.random() < 0.2) for _ in range(rng.randrange(6))]
        cell_pools = [cells, *[rng.choice([cells, "0123"])] * 5]
        rows = [
            rng.choices(cell_pools[index], k=length) for index, length in enumerate(row_lengths)
        ]
        path = write("\n".join(map(separator.join, rows)))
        for read in readers:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pe.DataNotice)
                try:
                    outcome_types.add(type(read(path)))
                except pe.InputError:
                    outcome_types.add(pe.InputError)
    assert outcome_types == {pe.Hypergraph, pe.Statistic, pe.LogLinear, pe.InputError}


def test_random_edge_list_raises_only_input_error(write):
    rng = random.Random(0)
    tokens = ["source", "target", "id", "weight", "a", "b", "0", "1", "2.5", *'"#{[]']
    tokens += [",", ",", ";", "\t", " ", "\n", "\n", "\n"]
    outcome_types = set()
    for _ in range(3000):
        path = write("".join(rng.choices(tokens, k=rng.randrange(14))))
        for options in ({}, {"nodes": path}, {"header": True}, {"bipartite": True}):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pe.DataNotice)
                try:
                    outcome_types.add(type(pe.read(path, **options)))
                except pe.InputError:
                    outcome_types.add(pe.InputError)
    assert {pe.Network, pe.InputError} <= outcome_types
