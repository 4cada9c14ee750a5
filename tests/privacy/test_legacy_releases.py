"""Files of polyergm 0.2.0 keep their meaning, and new files have no version-dependent formula."""

import json
from pathlib import Path

import numpy as np
import pytest

import polyergm as pe
from polyergm.errors import NoInteriorPoint
from polyergm.models.formula import parse_formula
from polyergm.privacy.formula_text import format_formula
from polyergm.projection.search import ProjectionSearch

# write_legacy_releases.py wrote these files with polyergm 0.2.0.
LEGACY_DIRECTORY = Path(__file__).parents[1] / "releases" / "legacy"
LEGACY_PATHS = sorted(LEGACY_DIRECTORY.glob("*.json"))
# Coefficient names now have R's digits.
RENAMED_BLOCKS = {"absdiff0.333333.flag": "absdiff0.3333333.flag"}
NOISELESS_EPSILON = 1e9
NODES = list("abcdef")
ATTRIBUTES = {"group": ["x", "y", "z", "x", "y", "z"]}
EDGES = [("a", "b"), ("a", "d"), ("b", "c"), ("c", "f"), ("d", "e"), ("b", "e"), ("a", "c")]


def read_legacy_content(name):
    return json.loads((LEGACY_DIRECTORY / f"{name}.json").read_text())


def rename_blocks(blocks):
    return {RENAMED_BLOCKS.get(name, name): values for name, values in blocks.items()}


@pytest.mark.parametrize("path", LEGACY_PATHS, ids=lambda path: path.stem)
def test_legacy_file_has_the_labels_values_and_estimates_that_were_reported(path):
    expected = json.loads(path.with_suffix(".expected").read_text())
    release = pe.Release.load(path)
    for name in ("noisy", "denoised"):
        # The JSON text also compares the order of the labels.
        actual_text = json.dumps(getattr(release, name).to_dict())
        assert actual_text == json.dumps(rename_blocks(expected[name]))
    params = release.fit(extended=True).params
    for name, values in rename_blocks(expected["params"]).items():
        # 0.2.0 left the sign of some diverging coefficients undecided.
        is_decided = ~np.isnan(values)
        assert np.ravel(params[name])[is_decided] == pytest.approx(
            np.array(values)[is_decided], abs=1e-6
        )


@pytest.mark.parametrize("path", LEGACY_PATHS, ids=lambda path: path.stem)
def test_migration_is_idempotent_and_keeps_the_other_entries(path):
    content = json.loads(path.read_text())
    migrated = pe.Release.load(content).to_dict()
    assert content == json.loads(path.read_text())
    assert pe.Release.load(migrated).to_dict() == migrated
    for key in content.keys() - {"model", "attributes", "noisy", "denoised"}:
        assert migrated[key] == content[key]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("base-with-levels", "edges + nodefactor('group', levels=c(-2))"),
        ("base-with-nodes", "edges + sociality(nodes=c(-2:-6))"),
        ("nodemix-zero-base", "nodemix('group', levels2=TRUE)"),
        ("text-in-levels2", "edges + nodemix('group', levels2=c(5,1))"),
        ("unordered-node-labels", "edges + sociality(nodes=c('g','a','d'))"),
        ("nested-identity", "y ~ edges + nodefactor(~grade, levels=c(c('7'), c('2')))"),
        ("two-mode-levels", "nodemix('grade', levels2=TRUE, b1levels=c(3,1), b2levels=c(3,1))"),
        ("gwesp-without-fixed", "edges + gwesp(0, fixed=TRUE)"),
    ],
)
def test_loaded_model_has_the_current_syntax(name, expected):
    assert pe.Release.load(read_legacy_content(name)).model.formula == expected


@pytest.mark.parametrize("name", ["unchanged", "missing-marker-levels"])
def test_file_that_needs_no_migration_is_unchanged(name):
    content = read_legacy_content(name)
    assert pe.Release.load(content).to_dict() == content


def test_new_release_refuses_missing_markers_as_levels():
    attributes = {"answer": ["yes", "no", "N/A"] * 2}
    with pytest.raises(pe.InputError, match="missing"):
        pe.release(
            EDGES,
            pe.ERGM("nodefactor('answer')"),
            1,
            nodes=NODES,
            attributes=attributes,
            directed=False,
        )


@pytest.mark.parametrize(
    ("formula", "stored_formula"),
    [
        ("nodefactor('group', base=2, levels=2:3)", "nodefactor('group', levels=c(2,3))"),
        ("nodefactor('group', 1, NULL)", "nodefactor('group', levels=NULL)"),
        ("nodemix('group', base=0)", "nodemix('group')"),
        ("nodemix('group', 2, levels2=-3)", "nodemix('group', levels2=-3)"),
        ("edges + sociality(base=1, nodes=1:3)", "edges + sociality(nodes=c(1:3))"),
        ("nodefactor('group',  base=0)", "nodefactor('group',  base=0)"),
        ("nodemix('group',  base=c(0, 2))", "nodemix('group',  base=c(0, 2))"),
    ],
)
def test_new_release_stores_an_unambiguous_formula(formula, stored_formula):
    model = pe.ERGM(formula)
    options = {"nodes": NODES, "attributes": ATTRIBUTES, "directed": False}
    expected = pe.statistic(EDGES, model, **options)
    for release in (
        pe.release(EDGES, model, NOISELESS_EPSILON, **options),
        pe.Release.from_noisy(expected, model, NOISELESS_EPSILON),
    ):
        content = release.to_dict()
        assert content["model"]["formula"] == stored_formula
        assert pe.Release.load(content).noisy.to_dict() == expected.to_dict()
        assert pe.diagnose(content, model).location == release.verdict.location


@pytest.mark.parametrize(
    "formula",
    [
        "edges + term(1, -2.5, 1e-9, TRUE, NULL, c(), name=word)",
        "term(c(1, 2, 3, 7, 6, 5, 0, -1, -2, -3, 4, TRUE)) + term(c(-1, -2, -3, 4, 5, 0, 1, 2))",
        r"""term("it's 1:3 (", 'a\\b\n', '\u2018', 'É')""",
    ],
)
def test_formatted_formula_parses_to_the_same_calls(formula):
    calls = parse_formula(formula)
    assert repr(parse_formula(format_formula(calls))) == repr(calls)


@pytest.mark.parametrize(
    "formula",
    [
        "nodefactor('group', base='x', levels=c(9, 'x'))",
        "nodefactor('absent', levels=c(1, 'x'))",
        "nodemix('group', levels2='absent')",
        "nodemix(3, levels2='x.x')",
        "sociality(nodes=c('a', 3, 'a'))",
        "nodefactor('group', levels=c(I(7), I(2))",
        "nodefactor('group', levels=c(I(), I(2)))",
        "absdiff(pow=0.5)",
        "absdiff('group', pow=1e999)",
        "gwesp()",
    ],
)
def test_formula_that_was_never_valid_is_refused(formula):
    content = read_legacy_content("base-with-levels")
    content["model"]["formula"] = formula
    with pytest.raises(pe.InputError, match="damaged"):
        pe.Release.load(content)


def test_interior_point_is_accepted_as_false_where_the_search_finds_none(monkeypatch):
    """0.2.0 wrote whether its search succeeded, and not the verdict of the point."""
    content = pe.Release.from_noisy([2] * 6, pe.Beta(), NOISELESS_EPSILON).to_dict()
    content["interior"] = False
    find_nearest = ProjectionSearch.find_nearest

    def find_without_interior(search, target, interior=False, solve_exactly=True):
        if interior:
            raise NoInteriorPoint("None was found.")
        return find_nearest(search, target, interior, solve_exactly)

    monkeypatch.setattr(ProjectionSearch, "find_nearest", find_without_interior)
    assert pe.Release.load(content).to_dict() == content
