import io
import json
import subprocess
import sys

import pytest
from conftest import ROOT

from polyergm.cli.main import main

PATH = "source,target\nAl,Bo\nBo,Cy\nCy,Di\n"


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run_command


def test_check_answers_with_status_0(run, write):
    status, out, _ = run("check", write(PATH))
    assert status == 0
    assert "Bo-Cy" in out and "--extended" in out


def test_fit_refuses_with_status_3_and_writes_nothing(run, write, tmp_path):
    status, out, err = run("fit", write(PATH), "--json", "--csv", tmp_path / "table.csv")
    assert (status, json.loads(out)["location"]) == (3, "boundary")
    assert "does not exist" in err
    assert not (tmp_path / "table.csv").exists()


def test_extended_fit_with_isolates(run, write, tmp_path):
    nodes = write("id\nAl\nBo\nCy\nDi\nEd\n", "nodes.csv")
    table = tmp_path / "table.csv"
    status, out, err = run(
        "fit", write(PATH + "Al,Al\n"), "--nodes", nodes, "--extended", "--json", "--csv", table
    )
    assert (status, json.loads(out)["verdict"]["fixed"]) == (0, 6)
    assert "1 loop" in err
    assert len(table.read_text().splitlines()) == 6


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ([], {"name": "beta"}),
        (["--directed"], {"name": "p1", "reciprocity": "constant"}),
        (["--reciprocity", "zero"], {"name": "p1", "reciprocity": "zero"}),
        (["--model", "Bipartite"], {"name": "bipartite"}),
    ],
)
def test_choosing_the_model(run, write, flags, model):
    assert json.loads(run("check", write(PATH), "--json", *flags)[1])["model"] == model


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ('{"degree": [1, NaN]}', [], "NaN"),
        ('{"rows": [1], "columns": [1]}', ["--model", "beta"], "needs the block 'degree'"),
        (PATH, ["--model", "p1", "--undirected"], "this one is undirected"),
        (PATH, ["--model", "beta", "--reciprocity", "zero"], "belongs to --model p1"),
        (PATH, ["--nodes", "absent.csv"], "No such file: absent.csv"),
        (PATH, ["--extended", "--alpha", "2"], "alpha"),
        (PATH, ["--extended", "--csv", "absent/table.csv"], "Cannot write"),
        ("1,2,3\n1,2\n", ["--sizes", "3"], "with --select"),
        (PATH, ["--trials", "2"], "name the model"),
        (PATH, ["--model", "betta"], "Unknown model"),
        (PATH, ["--model", "ergm"], "needs --formula"),
        (PATH, ["--formula", "nodecov(age)"], "with --attributes"),
        (PATH + "Bo,Al\n", [], "--directed or --undirected"),
    ],
)
def test_bad_input_has_status_2(run, write, text, flags, cause):
    status, out, err = run("fit", write(text), *flags)
    assert (status, out) == (2, "")
    assert cause in err


def test_the_input_is_never_overwritten(run, write):
    path = write(PATH)
    assert run("fit", path, "--extended", "--csv", path)[0] == 2
    assert path.read_text() == PATH


def test_a_small_check_loads_no_heavy_library(write):
    code = (
        "import sys; from polyergm.cli.main import main; main(['check', sys.argv[1]]);"
        "sys.exit(sorted({'scipy', 'pandas', 'networkx'} & set(sys.modules)) or 0)"
    )
    process = subprocess.run([sys.executable, "-c", code, write(PATH)], capture_output=True)
    assert process.returncode == 0, process.stderr


CYCLE = "source,target,weight\nAl,Bo,2\nBo,Cy,1\nCy,Di,2\nDi,Ed,1\nEd,Al,1\n"
PEOPLE = "id,grade\nAl,7\nBo,7\nCy,8\nDi,8\nEd,8\nFy,7\n"


@pytest.mark.parametrize(
    ("files", "flags", "model", "statistic"),
    [
        (
            {"in": "a,b,c\nb,c\nb,c,d\n"},
            "--sizes 3 --select",
            {"name": "hypergraph", "sizes": [3], "layered": False},
            {"degree": [1, 2, 2, 1]},
        ),
        (
            {"in": "1 2 3\n2 3\n"},
            "--layered",
            {"name": "hypergraph", "sizes": [2, 3], "layered": True},
            {"degree_2": [0, 1, 1], "degree_3": [1, 1, 1]},
        ),
        (
            {"in": CYCLE, "f": "Cy,Al\n"},
            "--model beta --trials 3 --forbidden f",
            {"name": "beta", "trials": 3, "forbidden": [["Al", "Cy"]]},
            {"degree": [3, 3, 3, 3, 2]},
        ),
        (
            {"in": CYCLE, "people": PEOPLE, "w": "source,target,weight\nBo,Al,0.5\nAl,Fy,2\n"},
            "--model nodematch(grade)+edgecov(w) --attributes people --covariate w=w",
            {"name": "ergm", "formula": "nodematch(grade)+edgecov(w)", "covariates": True},
            {"n": 6, "nodematch.grade": 3, "edgecov.w": "1/2"},
        ),
        (
            {"in": PATH, "second": PATH + "Al,Di\n"},
            "second",
            {"name": "beta"},
            {"networks": 2, "degree": [3, 4, 4, 3]},
        ),
        (
            {
                "in": "Counts\n,no,yes\nA,3,0\nB,1,2\n",
                "d": "margin,00,01,10,11\nall,1,1,1,1\nB,0,0,1,1\n",
            },
            "--design d",
            {"name": "loglinear", "design": True, "family": "poisson"},
            {"margins": [6, 3]},
        ),
    ],
)
def test_each_models_options(run, write, monkeypatch, tmp_path, files, flags, model, statistic):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        write(text, name)
    status, out, err = run("fit", "in", *flags.split(), "--extended", "--json")
    assert status == 0, err
    result = json.loads(out)
    assert (result["model"], result["verdict"]["certificate"]["statistic"]) == (model, statistic)
    assert run("fit", "in", *flags.split(), "--extended", "--csv", "out.csv")[0] == 0


def test_each_command_says_how_it_read_its_input(write, capsys, monkeypatch, tmp_path):
    text = "dl n=4 nm=2\nlevel labels:\nx y\ndata:\n" + "0 1 0 0 1 0 1 0 0 1 0 1 0 0 1 0\n" * 2
    private = ["--model=beta", "--epsilon=1", "--json", "--nodes", str(write("id\n1\n2\n3\n4"))]
    line = "Read standard input (UCINET DL, relation y): undirected"
    for command, *options in [
        ["check"],
        ["fit", "--extended"],
        ["project"],
        ["test"],
        ["report", "-o", str(tmp_path / "page.html")],
        ["release", *private],
    ]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        assert main([command, "-", "--relation", "y", *options]) == 0
        counts = "." if command == "release" else ", 4 nodes, 3 ties."
        assert capsys.readouterr().err.splitlines()[0] == line + counts


@pytest.mark.parametrize(
    ("arguments", "also_absent"),
    [
        ("--help", {"numpy"}),
        ("check examples/data/path.csv", set()),
        ("check examples/data/sampson.csv --model p1", set()),
    ],
)
def test_a_small_check_loads_no_compiler_solver_or_plotting_library(arguments, also_absent):
    command = [sys.executable, "-X", "importtime", "-m", "polyergm", *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    heavy = {"numba", "scipy.optimize", "highspy", "cvxpy", "matplotlib", "duckdb", "pandas"}
    assert "polyergm.cli.main" in loaded
    assert loaded & (heavy | also_absent) == set()
