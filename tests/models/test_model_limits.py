"""Formulas and options that exceed their limits are refused before memory is allocated."""

import itertools
import tracemalloc
import warnings
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polyergm as pe
from polyergm.models.terms.registry import load_term_classes

OVERSIZED_CALLS = {
    "a long range": lambda: pe.ERGM("kstar(1:1000000000)"),
    "many ranges": lambda: pe.ERGM(f"kstar(c({'1:4999,' * 700}))"),
    "deep brackets": lambda: pe.ERGM(f"kstar({'(' * 2000}2{')' * 2000})"),
    "a long formula": lambda: pe.ERGM("edges + " * 10_000),
    "a long number": lambda: pe.ERGM(f"gwesp(0x{'9' * 4500})"),
    "many sizes": lambda: pe.HypergraphBeta(range(1, 10**12)),
    "a huge size": lambda: pe.HypergraphBeta([10**5000]),
    "an infinite iterator of pairs": lambda: pe.Beta(forbidden=itertools.repeat((0, 1))),
    "too many per-node coefficients": lambda: pe.diagnose(
        {"n": 5 * 10**7}, pe.ERGM("sociality(nodes=2)")
    ),
    "a billion nodes": lambda: pe.simulate(pe.Beta(), {"degree": -20}, nodes=10**9),
    "fifty million nodes": lambda: pe.simulate(pe.ERGM("edges"), [0], nodes=5 * 10**7),
    "too many ties": lambda: pe.simulate(pe.Beta(), {"degree": 0}, nodes=10**5),
    "large hyperedges": lambda: pe.simulate(pe.HypergraphBeta([200]), {"degree": 0}, nodes=10**6),
    "too many draws": lambda: pe.simulate(pe.Beta(), [0, 0, 0], size=10**12),
    "a huge design": lambda: pe.design_matrix(pe.Beta(), 10**7),
}


@pytest.mark.parametrize("name", OVERSIZED_CALLS)
def test_oversized_input_is_refused_with_bounded_memory(name):
    assert pe.simulate  # Trigger the lazy import before memory is traced.
    tracemalloc.start()
    try:
        with pytest.raises(pe.LimitError):
            OVERSIZED_CALLS[name]()
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


LITERALS = ["'g'", "'x'", '"w"', "g", "~g", "TRUE", "F", "NULL", "None", "1e999", "0.5", "1j", "''"]
values = st.recursive(
    st.sampled_from(LITERALS) | st.integers(-3, 6).map(str) | st.integers().map(str),
    lambda inner: (
        st.builds("{}:{}".format, inner, inner)
        | inner.map("-{}".format)
        | st.builds("{}({})".format, st.sampled_from("cI"), st.lists(inner).map(",".join))
    ),
    max_leaves=4,
)
keywords = st.sampled_from(
    ["", "", "", "levels=", "levels2=", "diff=", "base=", "nodes=", "pow=", "by="]
)
arguments = st.lists(st.builds(str.__add__, keywords, values), max_size=2).map(", ".join)
terms = st.builds("{}({})".format, st.sampled_from(list(load_term_classes())), arguments)
formulas = st.lists(terms, min_size=1, max_size=2).map(" + ".join)
texts = (
    st.text()
    | formulas
    | st.builds(
        lambda a, k, b: a[:k] + b + a[k:], formulas, st.integers(0, 30), st.text(max_size=2)
    )
)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(texts, st.booleans())
def test_any_text_gives_a_model_and_its_statistic_or_a_polyergm_error(text, directed):
    graph = nx.gnp_random_graph(5, 0.6, seed=0, directed=directed)
    attributes = {"g": list("aabbc"), "x": [1, 2.5, 3, 4, 0]}
    with suppress(pe.PolyergmError), warnings.catch_warnings():
        warnings.simplefilter("ignore", pe.DataNotice)
        model = pe.ERGM(text)
        assert model.title.startswith("ERGM")
        assert pe.statistic(graph, model, attributes=attributes)["n"] == 5
