"""The cddlib formats, and the polytope command."""

import json
from fractions import Fraction

import cdd.gmp

import polyergm as pe
from polyergm.cli.main import main


def test_ine_and_ext_exports_describe_the_same_polytope(tmp_path):
    polytope = pe.Polytope(pe.ERGM("triangle + edges + meandeg"), 5)
    polytope.to_ine(tmp_path / "a.ine")
    kind, linearity, begin, size, *rows, end = (tmp_path / "a.ine").read_text().splitlines()
    assert (kind, linearity, begin, end) == ("H-representation", "linearity 1 1", "begin", "end")
    assert size == f"{len(rows)} 4 integer"
    matrix = cdd.gmp.matrix_from_array(
        [list(map(int, row.split())) for row in rows], [0], cdd.RepType.INEQUALITY
    )
    generators = cdd.gmp.copy_generators(cdd.gmp.polyhedron_from_matrix(matrix)).array
    kind, _, size, *rows, _ = polytope.to_ext().splitlines()
    assert (kind, size) == ("V-representation", f"{len(generators)} 4 rational")
    assert sorted(generators) == sorted(list(map(Fraction, row.split())) for row in rows)


def test_polytope_command_prints_exports_and_rejects_bad_arguments(tmp_path, capsys):
    ine_path = str(tmp_path / "p.ine")
    arguments = ["polytope", "--reciprocity", "zero", "3", "--census", "--facets", "--json"]
    assert main([*arguments, "--ine", ine_path, "--locate", "1,1,1,1,1,1"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["dimension"], len(result["facets"]), result["census"]["points"]) == (5, 30, 63)
    assert result["locate"]["location"] == "interior"
    assert (tmp_path / "p.ine").read_text() == pe.Polytope(pe.P1("zero"), 3).to_ine()
    assert main(["polytope", "30", "--vertices"]) == 2
    assert main(["polytope", "4", "--ine", ine_path, "--ext", ine_path]) == 2
    assert main(["polytope", "four"]) == main(["polytope"]) == 2
