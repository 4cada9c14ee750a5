"""The syntax of formulas: operators, constant expressions, attribute expressions and errors."""

import math
import warnings
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polyergm as pe
from polyergm.models.formula import parse_formula
from polyergm.models.terms.attribute_functions import FUNCTIONS
from polyergm.privacy.formula_text import format_formula

ATTRIBUTES = {"g": list("aabbc"), "x": [1, 2.5, 3, 4, 0], "k": [1, 2, 2, 3, 1]}


def compute_statistic(formula, directed=False):
    graph = nx.gnp_random_graph(5, 0.6, seed=0, directed=directed)
    return pe.statistic(graph, pe.ERGM(formula), attributes=ATTRIBUTES)


@pytest.mark.parametrize("left_side", ["~", "net ~ ", "faux.mesa.high~", "nets[[2]] ~\n"])
def test_left_side_and_comments_are_ignored(left_side):
    formula = f"{left_side}edges + # the intercept\n nodematch('g')"
    assert parse_formula(formula) == parse_formula("edges + nodematch('g')")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(2)", math.log(2)),
        ("-Inf", -math.inf),
        ("2L", 2),
        ("-2^2", -4),
        ("1/4 + 1", 1.25),
        ("-1:2", [-1, 0, 1, 2]),
        ("-(1:2)", [-1, -2]),
        ("1:(2*2)", [1, 2, 3, 4]),
        ("[1, 3]", [1, 3]),
        ("seq(6, 2, by=-2)", [6, 4, 2]),
        ("matrix(1:6, 2)", ((1, 3, 5), (2, 4, 6))),
        ("matrix(1:6, ncol=3, byrow=TRUE)", ((1, 2, 3), (4, 5, 6))),
        ("!diag(2)", ((False, True), (True, False))),
        ("'a # b:c'", "a # b:c"),
    ],
)
def test_constant_expression_has_its_value_in_r(text, expected):
    assert repr(parse_formula(f"term({text})")[0].arguments[0]) == repr(expected)


def test_keywords_become_python_names():
    (call,) = parse_formula("term(from=1, lambda = 2, sign.action='abs')")
    assert call.keywords == {"from_": 1, "lambda_": 2, "sign_action": "abs"}


def test_attribute_names_list_every_attribute_that_is_read():
    model = pe.ERGM(
        "nodecov(~log(a) / `b c`) + nodematch(c('d', 'e')):mm(f ~ g > 1) + mm(. ~ 'h')"
        "+ nodecov('label' ~ i) + nodefactor(~j %in% c('u', 'v'))"
    )
    assert model.attribute_names == ["a", "b c", "d", "e", "f", "g", "h", "i", "j"]


@pytest.mark.parametrize(
    "formula",
    [
        "(a + b(1))*c:d + offset(e(Inf):f)",
        r"a(~-(x + 1)^2 %in% c('it\'s', 'a\\b\n'), `u v` ~ ., levels=-LARGEST(2))",
        "a(matrix(c(T, F, F, F, T, T), 2), from=1)",
    ],
)
def test_formatted_formula_parses_to_the_same_calls(formula):
    calls = parse_formula(formula)
    assert parse_formula(format_formula(calls)) == calls


@pytest.mark.parametrize("left_side", ["net", "nets[['a']]", "as.network(g, directed=FALSE)"])
def test_left_side_is_ignored(left_side):
    right_side = "edges + nodecov(~x)"
    assert parse_formula(f"{left_side} ~ {right_side}") == parse_formula(right_side)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("nodemach('g')", "nearest name is nodematch.*edgecov.*covariates=.*terms="),
        ("edges + transitive", r"statnet term transitive is not supported\. To supply"),
        ("F(~edges, ~nodematch('g'))", "statnet term F is not supported"),
        ("edges + (nodecov('x')", "unexpected end"),
        ("edges:triangle", "must be dyad-independent, got triangle"),
        ("offset(edges):nodecov('x')", "outermost"),
        ("offset(nodefactor('g'), 1)", "one term"),
        ("nodecov(log(x))", "starts with ~"),
        ("nodecov(~log(x))", "-inf, and must be finite"),
        ("nodecov(~system(g))", "system is not supported"),
        ("nodecov(~round(x, 1))", "arguments of round"),
        ("nodecov(~g + 1)", "'a' is not a number"),
        ("nodecov(~paste(g))", "must be numeric"),
        ("nodecov(~1)", "function of attributes"),
        ("nodefactor(~g < 'b')", "not a number"),
        ("nodefactor(~absent > 1)", "no attribute 'absent'"),
        ("absdiff(c('x', 'k'))", "one attribute"),
        ("diff('x', 0.5)", "an integer unless"),
        ("diff('x', dir='up')", "dir= must be one of"),
        ("nodematch('g', diff=TRUE, diff=FALSE)", "twice"),
        ("nodemix('g', levels2=LARGEST)", "does not select"),
        ("nodemix('g', levels2=diag(3))", r"diag\(TRUE, 3\)"),
        ("mm('g', levels=1:2 ~ 2:3)", "same levels="),
        ("mm(. ~ .)", "must name an attribute"),
        ("nodeicov('x'):nodecov('x')", "directed networks"),
    ],
)
def test_invalid_formula_is_refused(formula, message):
    with pytest.raises(pe.InputError, match=message):
        compute_statistic(formula)


def test_interaction_of_a_term_of_both_arcs_is_refused():
    with pytest.raises(pe.InputError, match="single ties, got mutual"):
        compute_statistic("mutual:nodematch('g')", directed=True)


@pytest.mark.parametrize(
    "formula",
    [
        "*".join(["edges"] * 40),
        ":".join(["nodemix('g')"] * 4),
        f"nodecov(~{'+'.join('x' * 500)})",
        "nodefactor('g', levels=rep(1, 10^15))",
        "nodemix('g', levels2=diag(TRUE, 10^8))",
        "nodemix('g', levels2=matrix(TRUE, 10^8, 10^8))",
    ],
    ids=lambda text: text[:30],
)
def test_oversized_formula_raises_limit_error(formula):
    with pytest.raises(pe.LimitError):
        compute_statistic(formula)


OPERATORS = ["+", "-", "*", "/", "^", ":", "%%", "%in%", "==", "<", "&", "~"]
CALLS = [name for name in FUNCTIONS if name[0].isalpha()] + ["c", "cbind", "factor", "", "!", "-"]
expressions = st.recursive(
    st.sampled_from(["g", "x", "k", "x", "0", "2", "1e300", "Inf", "'a'", "TRUE", "NULL", "."]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds(
            "{}({})".format, st.sampled_from(CALLS), st.lists(inner, max_size=3).map(",".join)
        )
    ),
    max_leaves=5,
)
TEMPLATES = ["nodecov(~{})", "nodefactor(~{})", "absdiffcat(~{})", "mm({})", "mm('g', levels={})"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(TEMPLATES), expressions)
def test_any_expression_gives_a_statistic_or_a_polyergm_error(template, expression):
    with suppress(pe.PolyergmError), warnings.catch_warnings():
        warnings.simplefilter("ignore", pe.DataNotice)
        assert compute_statistic(template.format(expression))["n"] == 5
