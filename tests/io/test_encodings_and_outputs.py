"""`encoding` applies to every text input, and a failed write gives an error message."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import pytest

import polyergm as pe
from polyergm.cli.main import main
from polyergm.cli.output import replace_arguments_with_flags

TEXTS = {
    "csv": "source,target\nŠárka,Jiří\n",
    "net": '*Vertices 2\n1 "Šárka"\n2 "Jiří"\n*Edges\n1 2\n',
    "dl": "dl n=2 format=edgelist1\nlabels embedded\ndata:\nŠárka Jiří",
    "gml": 'graph [ node [ id 1 label "Šárka" ] node [ id 2 label "Jiří" ] ]',
    "graphml": '<?xml version="1.0" encoding="{}"?><graphml><graph><node id="Šárka"/>'
    '<node id="Jiří"/></graph></graphml>',
    "gexf": '<gexf><graph><nodes><node id="Šárka"/><node id="Jiří"/></nodes></graph></gexf>',
    "json": '{"kind": "undirected", "nodes": ["Šárka", "Jiří"], "edges": []}',
}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_encoding_applies_to_every_format_and_source(suffix, encoding, write, monkeypatch):
    content = TEXTS[suffix].replace("{}", encoding).encode(encoding)
    path = write(content, f"a.{suffix}")
    gzip_path = write(gzip.compress(content), f"a.{suffix}.gz")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content), "ascii"))
    for source in (path, gzip_path, io.BytesIO(content), "-"):
        assert pe.read(source, encoding=encoding).nodes == ("Šárka", "Jiří")
    with pytest.raises(pe.InputError, match="encoding="):
        pe.read(path)


def test_an_undecodable_last_byte_of_a_stream_is_not_dropped():
    with pytest.raises(pe.InputError, match="encoding="):
        pe.read(io.BytesIO("source,target\nAl,José".encode("cp1252")))


@pytest.mark.parametrize("command", ["check", "project", "test", "report", "release", "polytope"])
def test_encoding_and_layout_apply_to_every_command(command, write, tmp_path, capsys):
    edges = write("Zoë Bo Ed\nBo Cy\nCy Di\nDi Ed\n".encode("utf-16"), "edges.txt")
    nodes = write("id\nZoë\nBo\nCy\nDi\nEd\n".encode("utf-16"), "nodes.csv")
    extra_arguments = {"report": ["-o", tmp_path / "a.html"], "release": ["--epsilon", 1, "--json"]}
    if command == "check":
        extra_arguments[command] = [
            "--forbidden",
            write("source,target\nZoë,Cy\n".encode("utf-16")),
        ]
    subcommand = [command, "--locate"] if command == "polytope" else [command]
    arguments = [*subcommand, edges, "--nodes", nodes]
    arguments += [
        "--model",
        "beta",
        "--layout",
        "adjacency_list",
        *extra_arguments.get(command, []),
    ]
    assert main(list(map(str, arguments))) == 2
    assert "with --encoding" in capsys.readouterr().err
    assert main([*map(str, arguments), "--encoding", "utf-16"]) == 0


def test_messages_name_command_line_flags():
    message = "Give layout='matrix' or header=, use missing=. Not sender(nodes=c(1))."
    assert replace_arguments_with_flags(message) == (
        "Give --layout matrix or --header or --no-header, use --missing. Not sender(nodes=c(1))."
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", ["check -", "--help"])
def test_a_failed_output_gives_a_message(arguments, redirection):
    script = "import sys; from polyergm.cli.main import main; sys.exit(main())"
    command = ["sh", "-c", f'"$0" -c "$1" {arguments} {redirection}', sys.executable, script]
    result = subprocess.run(command, input="1 2\n2 3\n", capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("polyergm: Cannot write to standard output")
