"""What the survey works on: a model, a network of some shape and size, and the forms it takes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import igraph
import networks
import networkx as nx
import numpy as np
import pandas as pd
import polars
import xgi
from scipy import sparse

import polyergm as pe

SEED = 101
SHAPES = {
    "sparse": networks.draw_sparse,
    "dense": networks.draw_dense,
    "regular": networks.draw_regular,
    "near-threshold": networks.draw_near_threshold,
    "nested": networks.draw_nested,
    "hub": networks.draw_hub,
    "distinct": networks.draw_distinct_degrees,
    "real-valued": networks.draw_sparse,
}


@dataclass(frozen=True)
class Setup:
    """`flags` name the model to the command, where that needs no file of its own."""

    kind: str
    model: object
    flags: tuple = ()
    sizes: tuple = (2,)


def _build_formula_setup(text):
    return Setup("undirected", pe.ERGM(text), ("--model", text))


def _build_p1_setup(reciprocity):
    return Setup("directed", pe.P1(reciprocity), ("--model", "p1", "--reciprocity", reciprocity))


def _build_hypergraph_setup(*sizes, layered=False):
    flags = ("--model", "hypergraph", "--sizes", ",".join(map(str, sizes)), "--layered")
    model = pe.HypergraphBeta(sizes, layered=layered)
    return Setup("hypergraph", model, flags[: 4 + layered], sizes)


def _build_missing_model(subject):
    pairs = np.random.default_rng(SEED).integers(subject.n, size=(subject.n // 10 + 2, 2))
    return pe.Beta(missing=list(map(tuple, networks.simplify_ties(pairs, "undirected").tolist())))


def _build_three_way_model(subject):
    return pe.LogLinear.hierarchical(subject.table.shape, [(0, 1), (0, 2), (1, 2)])


MODELS = {
    "beta": Setup("undirected", pe.Beta(), ("--model", "beta")),
    "partition": Setup("undirected", pe.DegreePartition(), ("--model", "degree-partition")),
    "beta-missing": Setup("undirected", _build_missing_model),
    "beta-trials": Setup("undirected", pe.Beta(trials=3), ("--model", "beta", "--trials", "3")),
    "bipartite": Setup("bipartite", pe.Bipartite(), ("--model", "bipartite")),
    "p1-zero": _build_p1_setup("zero"),
    "p1": _build_p1_setup("constant"),
    "p1-dyadic": _build_p1_setup("dyadic"),
    "3-uniform": _build_hypergraph_setup(3),
    "4-uniform": _build_hypergraph_setup(4),
    "general": _build_hypergraph_setup(2, 3),
    "layered": _build_hypergraph_setup(2, 3, layered=True),
    "homophily": _build_formula_setup("sociality + nodematch('group')"),
    "covariates": _build_formula_setup("edges + nodecov('x') + absdiff('x')"),
    "edge-triangle": Setup("undirected", pe.EdgeTriangle(), ("--model", "edge-triangle")),
    "gwesp": _build_formula_setup("edges + gwesp(0.5, fixed=TRUE)"),
    "loglinear": Setup("table", _build_three_way_model, sizes=(3,)),
}


@lru_cache(16)
def _draw_ties(shape, size, kind, ends):
    ordered = kind in ("directed", "bipartite")
    n, ties = SHAPES[shape](size, ends, ordered, np.random.default_rng(SEED))
    return n, networks.simplify_ties(ties, "hypergraph" if kind == "table" else kind)


class Subject:
    """A made-up network with about `size` ties. Its nodes are 0, 1, 2, ..."""

    def __init__(self, model, shape, size):
        self.setup, self.shape, self.kind = MODELS[model], shape, MODELS[model].kind
        sizes = self.setup.sizes
        counts, self.layers = zip(
            *(_draw_ties(shape, size // len(sizes), self.kind, k) for k in sizes), strict=True
        )
        self.n, self.ties = max(counts), self.layers[0]

    @cached_property
    def model(self):
        model = self.setup.model
        return model if isinstance(model, pe.Model) else model(self)

    @cached_property
    def nodes(self):
        labels = range(self.n)
        return {"rows": labels, "columns": labels} if self.kind == "bipartite" else labels

    @cached_property
    def attributes(self):
        rng = np.random.default_rng(SEED)
        columns = {"group": rng.integers(10, size=self.n), "x": rng.normal(size=self.n).round(6)}
        formula = getattr(self.model, "formula", "")
        return {name: values for name, values in columns.items() if f"'{name}'" in formula} or None

    @property
    def public(self):
        """What a bare statistic, or an edge list, does not say."""
        if self.kind == "table":
            return {}
        directed = {"directed": True, "undirected": False}.get(self.kind)
        return {"nodes": self.nodes, "attributes": self.attributes, "directed": directed}

    @cached_property
    def table(self):
        """Triples, counted in a cube with about a cell for every ten."""
        side = max(round((len(self.ties) / 10) ** (1 / 3)), 2)
        return np.histogramdd(self.ties, [side] * 3, [(0, self.n)] * 3)[0].astype(int)

    @cached_property
    def rows(self):
        return list(map(tuple, chain.from_iterable(layer.tolist() for layer in self.layers)))

    @cached_property
    def network(self):
        if self.kind == "table":
            return self.table
        ties = self.rows if self.layers[1:] else self.ties
        modes = {self.kind: True} if self.kind in ("bipartite", "hypergraph") else {}
        return pe.read(ties, **self.public, **modes)

    @cached_property
    def statistic(self):
        blocks = dict(pe.statistic(self.network, self.model))
        if self.shape != "real-valued":
            return blocks
        rng = np.random.default_rng(SEED)
        if self.kind == "table":
            return {"margins": self.model.design.matrix @ _perturb_values(self.table.ravel(), rng)}
        return {name: _perturb_values(x, rng) if np.ndim(x) else x for name, x in blocks.items()}


def _perturb_values(values, rng):
    """Nearer to their mean, with the same total, and no two equal."""
    shifts = rng.random(len(values)) / 100
    return 0.9 * values + 0.1 * values.mean() + shifts - shifts.mean()


class PublicSubject(Subject):
    """A file NAME.KIND.csv, with NAME.nodes.csv beside it if it has isolates."""

    def __init__(self, model, path):
        self.setup, self.shape, self.kind = MODELS[model], path.name, MODELS[model].kind
        self.path, self.attributes = path, None
        nodes_path = path.with_name(path.name.partition(".")[0] + ".nodes.csv")
        self.options = {"nodes": nodes_path if nodes_path.exists() else None}
        if self.kind == "hypergraph":
            self.options["sizes"] = self.setup.sizes
        elif self.kind != "undirected":
            self.options[self.kind] = True

    @cached_property
    def network(self):
        return pe.read(self.path, **self.options)

    @cached_property
    def nodes(self):
        network = self.network
        return (
            {"rows": network.rows, "columns": network.columns}
            if self.kind == "bipartite"
            else network.nodes
        )


def _to_frame(subject):
    return pd.DataFrame(subject.ties, columns=["source", "target"])


def _to_matrix(subject):
    ones, n = np.ones(len(subject.ties), np.int8), subject.n
    matrix = sparse.csr_array((ones, subject.ties.T), shape=(n, n))
    return matrix + matrix.T if subject.kind == "undirected" else matrix


def _to_networkx(subject):
    return nx.from_scipy_sparse_array(
        _to_matrix(subject), create_using=nx.DiGraph if subject.kind == "directed" else nx.Graph
    )


def _write_csv(subject):
    if subject.kind == "hypergraph":
        path = Path("ties.hyper.txt")
        path.write_text("".join(" ".join(map(str, row)) + "\n" for row in subject.rows[::-1]))
    else:
        polars.from_pandas(_to_frame(subject)).write_csv(path := Path("ties.csv"))
    return path


def _write_parquet(subject):
    _to_frame(subject).to_parquet(path := Path("ties.parquet"))
    return path


def write_command_files(subject):
    """The command's arguments. Like every file here, they are in the working directory."""
    table = pd.DataFrame({"id": range(subject.n), **(subject.attributes or {})})
    if subject.kind == "bipartite":
        table = pd.concat([table.assign(side=side) for side in ("row", "column")])
    table.to_csv("nodes.csv", index=False)
    direction = [f"--{subject.kind}"] if subject.kind.endswith("directed") else []
    attributes = ["--attributes", "nodes.csv"] if subject.attributes else []
    return _write_csv(subject), [
        *subject.setup.flags,
        "--nodes",
        "nodes.csv",
        *attributes,
        *direction,
    ]


_ONE_MODE = ("undirected", "directed")
_PAIRS = (*_ONE_MODE, "bipartite")
_NETWORKS = (*_PAIRS, "hypergraph")
# Each form of input, with the kinds of network that it can hold.
INPUTS = {
    "network": (lambda s: s.network, (*_NETWORKS, "table")),
    "statistic": (lambda s: s.statistic, (*_NETWORKS, "table")),
    "numpy": (lambda s: s.ties, _PAIRS),
    "scipy": (_to_matrix, _PAIRS),
    "pandas": (_to_frame, _PAIRS),
    "text-labels": (lambda s: "n" + _to_frame(s).astype(str), _PAIRS),
    "polars": (lambda s: polars.from_pandas(_to_frame(s)), _PAIRS),
    "list": (lambda s: s.rows, _NETWORKS),
    "networkx": (_to_networkx, _ONE_MODE),
    "igraph": (lambda s: igraph.Graph(s.n, s.ties, s.kind == "directed"), _ONE_MODE),
    "xgi": (lambda s: xgi.Hypergraph(s.rows), ("hypergraph",)),
    "csv": (_write_csv, _NETWORKS),
    "parquet": (_write_parquet, _PAIRS),
    "command": (write_command_files, _NETWORKS),
}
