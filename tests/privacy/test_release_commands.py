"""The commands `release` and `project`, and the commands that read a release."""

import json
import os

import networkx as nx
import pytest

import polyergm as pe
from polyergm.cli.main import main


def test_release_is_written_once_and_read_by_other_commands(write, tmp_path, capsys):
    edges = [*nx.karate_club_graph().edges, (3, 3)]
    ties_path = str(write("".join(f"{tail} {head}\n" for tail, head in edges)))
    nodes_path = str(write("id\n" + "\n".join(map(str, range(35))), "nodes.csv"))
    output_path = tmp_path / "release.json"
    output = str(output_path)
    model_option, nodes_option = ["--model", "beta"], ["--nodes", nodes_path]
    command = ["release", ties_path, "--epsilon", "1"]
    assert main([*command, *model_option, "-o", output]) == 2
    assert main([*command, *nodes_option, "-o", output]) == 2
    capsys.readouterr()

    command += [*model_option, *nodes_option]
    assert main([*command, "-o", output]) == 0
    captured = capsys.readouterr()
    release_text = output_path.read_text()
    assert "loop" in captured.err
    assert "loop" not in captured.out + release_text
    assert "edges.csv" not in release_text
    assert main([*command, "-o", output]) == 2
    assert main([*command, "-o", ties_path, "--overwrite"]) == 2
    assert output_path.read_text() == release_text

    assert main(["fit", output]) == 0
    assert main(["check", output]) == 0
    assert main(["release", output, output, "--total"]) == 0
    assert main(["release", ties_path, "--preview", "--epsilon", "0.5,2"]) == 0
    stdout = capsys.readouterr().out
    assert all(text in stdout for text in ("include its noise", "Total epsilon: 2", "not private"))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "source,target,relation\na,b,work\nb,c,kin\n",
            ["--model", "beta", "--relation", "kin"],
            [0, 1, 1, 0],
        ),
        (
            "{a, b, c}\n{c, d}\n",
            ["--model", "hypergraph", "--sizes", "3", "--select"],
            [1, 1, 1, 0],
        ),
    ],
)
def test_release_applies_the_reading_options(text, options, expected, write, capsys):
    nodes_path = str(write("id\na\nb\nc\nd\n", "nodes.csv"))
    command = ["release", str(write(text)), "--nodes", nodes_path, "--epsilon", "1e9", "--json"]
    assert main([*command, *options]) == 0
    captured = capsys.readouterr()
    assert list(json.loads(captured.out)["noisy"].values()) == [expected]
    assert captured.err.startswith("Read edges.csv")


def test_project_writes_a_network_with_the_projected_statistic(write, tmp_path, capsys):
    noisy_path = str(write('{"degree": [3.2, -1, 7, 2, 2]}', "noisy.json"))
    network_path = str(tmp_path / "network.json")
    assert main(["project", noisy_path, "--norm", "L2", "--network", network_path, "--json"]) == 0
    degrees = json.loads(capsys.readouterr().out)["statistic"]["degree"]
    assert pe.statistic(network_path)["degree"].tolist() == degrees == [3, 1, 4, 2, 2]


@pytest.fixture
def open_pipe():
    descriptors = []

    def open_with_text(text):
        reader, writer = os.pipe()
        os.write(writer, text.encode())
        os.close(writer)
        descriptors.append(reader)
        return f"/dev/fd/{reader}"

    yield open_with_text
    for descriptor in descriptors:
        os.close(descriptor)


@pytest.mark.filterwarnings("ignore::polyergm.DataNotice")
def test_command_reads_each_pipe_once(open_pipe, write, capsys):
    ties = open_pipe("source,target\n1,2\n2,3\n3,4\n4,5\n5,1\n6,1\n6,3\n")
    options = ["--nodes", open_pipe("1\n2\n3\n4\n5\n6\n"), "--forbidden", open_pipe("2,4\n")]
    assert main(["release", ties, "--model", "beta", *options, "--epsilon", "1e9", "--json"]) == 0
    content = json.loads(capsys.readouterr().out)
    assert content["noisy"] == {"degree": [3, 2, 3, 2, 2, 2]}
    assert content["model"]["forbidden"] == [["2", "4"]]
    text = json.dumps(content, sort_keys=True, indent=8)
    for source in (open_pipe(text), str(write(text, "release.json"))):
        assert main(["fit", source]) == 0
        assert "From a release with epsilon" in capsys.readouterr().out
