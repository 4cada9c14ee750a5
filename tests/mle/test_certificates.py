"""A certificate verifies, and fails to verify after any of its claims is altered."""

from dataclasses import replace

import numpy as np
import pytest
from oracles.dense import MODELS, draw_random_case, split_into_blocks

import polyergm as pe

LOCATIONS = {"interior", "boundary", "outside", "undecided"}


def collect_verdicts(model, location, count=5):
    """Return verdicts with the given `location`, from random statistics on at least 5 nodes."""
    verdicts = []
    for seed in range(400):
        node_count, statistic = draw_random_case(model, np.random.default_rng(seed))
        verdict = pe.diagnose(split_into_blocks(model, node_count, statistic), model)
        if verdict.location == location and len(verdict.nodes) > 4:
            verdicts.append(verdict)
        if len(verdicts) == count:
            return verdicts
    raise AssertionError(f"expected {count} {location} cases, got {len(verdicts)}")


def list_false_claims(certificate, model):
    """Return changes to the fields of `certificate`, each of which makes it false."""
    block, direction = model.block_names[0], certificate.direction
    perturbed_block = np.array(direction[block])
    perturbed_block[0] += 1000
    changes = [{"location": location} for location in LOCATIONS - {certificate.location}]
    changes += [
        {"bound": certificate.bound - 1},
        {"fixed": (certificate.fixed or 0) + 1},
        {"direction": {**direction, block: perturbed_block}},
        {"direction": {**direction, block: perturbed_block[1:]}},
        {"direction": {**direction, block: direction[block] + 0.5}},
        {"direction": None},
        {"model": pe.Bipartite() if model == pe.Beta() else pe.Beta()},
    ]
    if certificate.location != "interior":
        zero_direction = {name: 0 * values for name, values in direction.items()}
        changes += [
            {"direction": zero_direction, "bound": 0},
            {"direction": zero_direction, "bound": 0, "fixed": 0, "location": "interior"},
            {"direction": {name: -values for name, values in direction.items()}},
        ]
    if certificate.location != "outside":
        statistic = certificate.statistic
        changes.append({"statistic": {**statistic, block: statistic[block] + 50}})
    if certificate.witness is not None:
        shifted_witness = {name: values + 3 for name, values in certificate.witness.items()}
        changes += [{"witness": None}, {"witness": shifted_witness}]
    return changes


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("location", ["interior", "boundary", "outside"])
def test_altered_certificate_fails_verification(model, location):
    for verdict in collect_verdicts(model, location):
        certificate = verdict.certificate
        assert certificate.verify()
        for change in list_false_claims(certificate, model):
            assert not replace(certificate, **change).verify(), change


def test_valid_but_non_minimal_face_fails_verification():
    certificate = pe.diagnose([0, 1, 2, 2, 1]).certificate
    larger_face = replace(certificate, direction={"degree": [-1, 0, 0, 0, 0]}, bound=0, fixed=4)
    assert not larger_face.verify()


def test_certificate_reports_whether_it_is_exact():
    degrees = {"out_degree": [2] * 5, "in_degree": [2] * 5}
    assert pe.diagnose(degrees).certificate.exact
    verdict = pe.diagnose({**degrees, "mutual": 2})
    assert not verdict.certificate.exact
    assert "numerical margin" in verdict.summary()
