"""Batches of networks, and the independence of all results from the executor."""

import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from operator import attrgetter

import networkx as nx
import numpy as np
import pytest
from conftest import ROOT
from distributed import Client, LocalCluster

import polyergm as pe
from polyergm.batch import diagnose_each, fit_each
from polyergm.utils.executors import TaskGroup

MONKS = pe.read(ROOT / "examples/data/sampson.csv", directed=True)
KARATE = nx.Graph(nx.karate_club_graph().edges)
GRAPHS = [nx.gnp_random_graph(12, 0.3, seed) for seed in range(150)]
MIXED_ITEMS = [KARATE, ROOT / "examples/data/path.csv", [2, 2, 2, 2], MONKS, [9, 1, 1], "lost.csv"]


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **addresses
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module", params=["threads", "processes", "dask client", "dask executor"])
def executor(request):
    if request.param.startswith("dask"):
        client = request.getfixturevalue("client")
        yield client if request.param == "dask client" else client.get_executor()
        return
    if request.param == "threads":
        pool = ThreadPoolExecutor(3)
    else:
        pool = ProcessPoolExecutor(2, mp_context=get_context("spawn"))
    with pool:
        yield pool


def to_comparable(result):
    """Convert a result to built-in types, which compare by value."""
    if isinstance(result, list):
        return list(map(to_comparable, result))
    if isinstance(result, Exception):
        return type(result), str(result)
    return result.to_dict() if hasattr(result, "to_dict") else np.asarray(result).tolist()


def get_first_cell(table):
    return table[0, 0]


TABLE = [[7, 2, 4], [3, 9, 1]], pe.LogLinear.hierarchical((2, 3), [(0,), (1,)])
JOBS = {
    "curveball test": partial(pe.exact_test, KARATE, statistic="triangles", samples=300, rng=1),
    "p1 test": partial(pe.exact_test, MONKS, pe.P1(), samples=50, rng=1),
    "enumeration": partial(pe.exact_test, *TABLE, statistic=get_first_cell),
    "reciprocity": partial(pe.reciprocity_test, MONKS, samples=9, rng=1),
    "sample": lambda **options: pe.Fiber(KARATE).sample(20, rng=1, **options),
    "tables": lambda **options: pe.Fiber(*TABLE).sample(20, rng=1, method="chain", **options),
    "census": lambda **options: pe.Polytope(pe.P1("zero"), 4).census(**options),
    "verdicts": partial(diagnose_each, GRAPHS, extract=attrgetter("fixed")),
    "fits": partial(fit_each, MIXED_ITEMS, errors="keep"),
    "monte carlo fits": partial(
        fit_each, GRAPHS[:2], pe.EdgeTriangle(), extract=attrgetter("loglik"), rng=1
    ),
}


@cache
def run_serially(job):
    return to_comparable(JOBS[job]())


@pytest.mark.parametrize("job", JOBS)
def test_results_equal_the_serial_ones(job, executor):
    assert run_serially(job) == to_comparable(JOBS[job](executor=executor))


def test_first_invalid_item_stops_the_batch(executor):
    with pytest.raises(pe.InputError, match=r"Item 151 of the batch: No such file: a\.csv"):
        diagnose_each([*GRAPHS, "a.csv", "b.csv"], executor=executor)


def test_identical_calls_are_not_deduplicated(executor):
    with TaskGroup(executor) as tasks:
        assert len(set(tasks.map(os.urandom, [16] * 20))) == 20


def test_lambdas_work_under_dask(client):
    run_test = partial(
        pe.exact_test,
        KARATE,
        statistic=lambda network: sum(tail == 0 and head < 9 for tail, head in network.edges),
        samples=40,
        rng=0,
    )
    assert run_test(executor=client).to_dict() == run_test().to_dict()
    results = diagnose_each([[2, 2, 2, 2]], extract=lambda verdict: verdict.exists, executor=client)
    assert results == [True]


def test_items_are_consumed_lazily():
    numbers = count()
    with ThreadPoolExecutor(2) as pool, TaskGroup(pool) as tasks:
        results = tasks.map(abs, numbers)
        assert [next(results) for _ in range(1000)] == list(range(1000))
    assert next(numbers) < 100_000


def test_batch_results_equal_individual_calls():
    valid_items = MIXED_ITEMS[:5]
    expected = [pe.diagnose(item).to_dict() for item in valid_items]
    assert to_comparable(diagnose_each(iter(valid_items))) == expected
    fits = fit_each(MIXED_ITEMS, errors="keep")
    assert to_comparable(fits[0]) == pe.fit(KARATE).to_dict()
    assert (fits[1].verdict.location, fits[4].verdict.location) == ("boundary", "outside")
    extended_fits = fit_each(MIXED_ITEMS, extended=True, errors="keep")
    expected_types = [pe.Fit] * 4 + [pe.MLEDoesNotExist, pe.InputError]
    assert all(map(isinstance, extended_fits, expected_types, strict=True))


def test_batch_accepts_no_items_a_sample_and_an_iterator_of_nodes():
    assert diagnose_each([]) == []
    assert diagnose_each([GRAPHS[:3]])[0].statistic.network_count == 3
    verdicts = diagnose_each([[(0, 1), (1, 2)]] * 2, nodes=iter(range(4)))
    assert [len(verdict.nodes) for verdict in verdicts] == [4, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": KARATE}, "got one Graph"),
        ({"items": "a.csv"}, "got one str"),
        ({"items": {"degree": [1, 1]}}, "got one dict"),
        ({"model": "beta", "errors": "keep"}, "name of a model"),
        ({"method": "quick", "errors": "keep"}, "method must be one of"),
        ({"errors": "ignore"}, "errors must be one of 'raise', 'keep'"),
        ({"extract": "exists"}, "extract must be a function"),
        ({"executor": 4}, "must be an executor"),
        ({"executor": ThreadPoolExecutor}, "must be an executor"),
    ],
)
def test_invalid_batch_option_is_refused(options, message):
    with pytest.raises(pe.InputError, match=message):
        fit_each(**({"items": GRAPHS} | options))


@pytest.mark.parametrize(
    ("data", "model"),
    [
        (KARATE, pe.Beta(forbidden=[(0, 9)])),
        (KARATE, pe.DegreePartition()),
        (nx.davis_southern_women_graph(), pe.Bipartite()),
        *((MONKS, pe.P1(reciprocity)) for reciprocity in ("zero", "constant", "dyadic")),
        ([(0, 1, 2), (1, 2), (0, 3, 4), (2, 4, 5), (1, 5)], pe.HypergraphBeta()),
        (pe.read(KARATE, attributes={"x": range(34)}), pe.ERGM("sociality + absdiff('x')")),
        (nx.house_graph(), pe.ERGM("edges + kstar(2) + gwesp(0.5, fixed=TRUE) + shell")),
        TABLE,
    ],
    ids=lambda value: repr(value)[:30] if isinstance(value, pe.Model) else "",
)
def test_results_pickle_before_and_after_use(data, model):
    for result in (pe.diagnose(data, model), pe.fit(data, model, extended=True)):
        pickled_before_use = pickle.dumps(result)
        expected = result.to_dict()
        assert pickle.loads(pickled_before_use).to_dict() == expected
        assert pickle.loads(pickle.dumps(result)).to_dict() == expected
