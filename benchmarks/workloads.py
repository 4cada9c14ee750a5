"""Each operation as work to be timed. What it needs beforehand is done here, and is not timed."""

import numpy as np
from isolated import run_command
from subjects import INPUTS, MODELS, SEED, PublicSubject

import polyergm as pe

SAMPLES = 16


def _prepare_read(subject, data, public):
    if isinstance(subject, PublicSubject):
        return lambda: pe.read(subject.path, **subject.options)
    modes = {subject.kind: True} if subject.kind in ("bipartite", "hypergraph") else {}
    return lambda: pe.read(data, **public, **modes)


def _prepare_diagnose(subject, data, public):
    def run_workload():
        location = pe.diagnose(data, subject.model, **public).location
        return "undecided" if location == "undecided" else None

    return run_workload


def _fit_model(subject, data, public):
    fit = pe.fit(data, subject.model, extended=True, rng=SEED, **public)
    dict(fit.params)
    return fit


def _prepare_fit(*arguments):
    return lambda: _fit_model(*arguments)


def _prepare_stderr(*arguments):
    fit = _fit_model(*arguments)
    return lambda: dict(fit.stderr)


def _prepare_sample(*arguments):
    fit = _fit_model(*arguments)
    return lambda: fit.sample(rng=SEED)


def _prepare_polytope(subject, data, public):
    nodes = None if subject.kind == "table" else subject.network

    def run_workload():
        polytope = pe.Polytope(subject.model, nodes, progress=False)
        return polytope.dimension, polytope.locate(data).location

    return run_workload


def _prepare_project(subject, data, public):
    """The statistic has noise of scale 2. The remark is the distance's excess over its bound."""
    rng, noisy = np.random.default_rng(SEED), dict(subject.statistic)
    for name in sorted(noisy.keys() - {"n", "directed"}):
        draws = rng.geometric(1 - np.exp(-0.5), (2, *np.shape(noisy[name])))
        noisy[name] = noisy[name] + draws[0] - draws[1]

    def run_workload():
        nearest = pe.project(noisy, subject.model, **subject.public)
        nearest.network()
        return None if nearest.optimal else f"+{1 - nearest.lower_bound / nearest.distance:.1%}"

    return run_workload


def _prepare_release(subject, data, public):
    return lambda: pe.release(data, subject.model, 1, **(public or subject.public))


def _prepare_private_fit(*arguments):
    content = _prepare_release(*arguments)().to_dict()
    return lambda: dict(pe.Release.load(content).fit(rng=SEED).stderr)


def _prepare_fiber(subject, data, public):
    """One draw, five steps a tie away."""
    spacing = (
        len(subject.network.edges) if isinstance(subject, PublicSubject) else len(subject.ties)
    )
    return lambda: pe.Fiber(data, subject.model, **public).sample(rng=SEED, spacing=spacing)


def _prepare_exact_test(subject, data, public):
    options = {"samples": SAMPLES, "rng": SEED, "workers": 1, "progress": False}
    if isinstance(subject.model, pe.EdgeTriangle):
        options["statistic"] = lambda network: pe.statistic(network)["degree"].max()
    return lambda: pe.exact_test(data, subject.model, **options, **public)


def _prepare_report(subject, data, public):
    return lambda: pe.report(data, subject.model, rng=SEED, **public)


# Each operation's work in Python, and its arguments to the command.
OPERATIONS = {
    "read": (_prepare_read, None),
    "diagnose": (_prepare_diagnose, "check FILE"),
    "fit": (_prepare_fit, "fit FILE --extended --seed 1"),
    "stderr": (_prepare_stderr, None),
    "sample": (_prepare_sample, None),
    "polytope": (_prepare_polytope, "polytope --locate FILE --quiet"),
    "project": (_prepare_project, "project FILE --interior"),
    "release": (_prepare_release, "release FILE --epsilon 1 --output release.json --overwrite"),
    "private-fit": (_prepare_private_fit, None),
    "fiber": (_prepare_fiber, None),
    "exact_test": (
        _prepare_exact_test,
        f"test FILE --samples {SAMPLES} --seed 1 --workers 1 --quiet",
    ),
    "report": (_prepare_report, "report FILE --output report.html"),
}
_NEED_TIES = ("read", "release", "private-fit", "fiber", "exact_test", "report")


def is_applicable(operation, model, shape, input_type):
    """Whether the case can be put at all. What polyergm refuses is left for it to refuse."""
    setup = MODELS[model]
    if setup.kind not in INPUTS[input_type][1] or (operation == "read" and input_type == "network"):
        return False
    if input_type == "statistic":
        return operation not in _NEED_TIES
    if input_type == "command":
        return bool(OPERATIONS[operation][1] and setup.flags) and shape != "real-valued"
    return shape != "real-valued" and (
        input_type == "network" or operation not in ("polytope", "project")
    )


def prepare_workload(operation, subject, input_type):
    data = INPUTS[input_type][0](subject)
    if input_type == "command":
        arguments = [
            data[0] if word == "FILE" else word for word in OPERATIONS[operation][1].split()
        ]
        return lambda: run_command(*arguments, *data[1])
    public = {} if input_type == "network" else subject.public
    if input_type in ("text-labels", "csv"):
        labels = [f"{'n' * (input_type != 'csv')}{k}" for k in range(subject.n)]
        public["nodes"] = (
            dict.fromkeys(subject.nodes, labels) if subject.kind == "bipartite" else labels
        )
    return OPERATIONS[operation][0](subject, data, public)
