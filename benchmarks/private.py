"""Projection and release, beside their peers. Prints a Markdown table."""

from itertools import combinations

import cvxpy as cp
import igraph
import networkx as nx
import numpy as np
import opendp.prelude as dp
from networks import count_degrees, draw_heavy_tailed_ties
from scipy import sparse
from timing import print_comparison, time_fastest_run

import polyergm as pe


def draw_noisy_degrees(n, seed):
    first, second = np.random.default_rng(seed).geometric(1 - np.exp(-0.5), (2, n))
    return sum(count_degrees(draw_heavy_tailed_ties(n, "undirected", seed), n)) + first - second


def time_program(seed, n=100):
    noisy, ends = draw_noisy_degrees(n, seed), np.array(list(combinations(range(n), 2)))
    design = sparse.csr_array((np.ones(ends.size), (ends.ravel(), np.arange(ends.size) // 2)))

    def run_peer():
        """It is stopped once it has the optimum, since proving the parity can take it hours."""
        ties = cp.Variable(len(ends), boolean=True)
        problem = cp.Problem(cp.Minimize(cp.norm1(design @ ties - noisy)))
        optimum = problem.solve(solver=cp.HIGHS, mip_abs_gap=1.01, time_limit=30)
        assert round(optimum) == pe.project(noisy, pe.Beta()).distance

    return time_fastest_run(run_peer), time_fastest_run(lambda: pe.project(noisy, pe.Beta()))


def time_with_network(seed, peer, n=10**5):
    noisy = draw_noisy_degrees(n, seed)
    graphical = pe.project(noisy, pe.Beta()).statistic["degree"].tolist()
    return time_fastest_run(lambda: peer(graphical)), time_fastest_run(
        lambda: pe.project(noisy, pe.Beta()).network()
    )


def time_networkx_graph(seed):
    return time_with_network(seed, nx.havel_hakimi_graph)


def time_igraph_graph(seed):
    return time_with_network(seed, igraph.Graph.Realize_Degree_Sequence)


def time_release(seed, n=10**6):
    pairs = draw_heavy_tailed_ties(n, "undirected", seed)
    true = sum(count_degrees(pairs, n))
    dp.enable_features("contrib")
    noise = dp.m.make_laplace(
        dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64"), 2.0
    )
    polyergm_seconds = time_fastest_run(
        lambda: pe.release(pairs, pe.Beta(), epsilon=1, nodes=range(n))
    )
    return time_fastest_run(lambda: noise(true)), polyergm_seconds


CASES = [
    (time_program, "β projection, 100 nodes", "the integer program, in HiGHS", 1000),
    (
        time_networkx_graph,
        "β projection and its network, 1e5 nodes",
        "networkx's network alone",
        20,
    ),
    (time_igraph_graph, "the same", "igraph's network alone", 2),
    (time_release, "β release from the ties, 1e6 nodes", "OpenDP's noise alone", 0.83),
]

if __name__ == "__main__":
    print_comparison(CASES)
