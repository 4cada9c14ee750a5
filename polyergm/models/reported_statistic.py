"""The statistic as R's summary() gives it, with the offset terms and the fixed ties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction

import numpy as np

from polyergm.data.network import Network
from polyergm.data.rationals import to_common_denominator
from polyergm.data.statistic import Statistic
from polyergm.models.base import Model
from polyergm.models.binding.bound_model import BoundModel
from polyergm.models.binding.constrained_model import OMITTED_TIES_SETTING, ConstrainedBoundModel
from polyergm.models.binding.validation import validate_edges
from polyergm.models.ergm import ERGM
from polyergm.models.offsets import BoundTerm
from polyergm.models.terms.base import DyadBlock
from polyergm.utils.arrays import Array, get_max_abs, promote_dtype, set_read_only


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReportedStatistic(Statistic):
    """A statistic with its fixed parts, which keeps what `diagnose` and `fit` need as a target.

    `resolved_model` knows the ties that the constraints fix, and `target` is its own statistic.
    """

    resolved_model: Model
    target: Statistic


def add_fixed_parts(
    bound_model: BoundModel, networks: Sequence[Network], statistic: Statistic
) -> Statistic:
    """Return `statistic` with the fixed ties counted, and a block for each offset coefficient."""
    model = bound_model.model
    if not isinstance(model, ERGM) or (model.constraints is None and model.offset_coef is None):
        return statistic
    if isinstance(bound_model, ConstrainedBoundModel):
        bound_model = bound_model.unconstrained_model
    networks = validate_edges(bound_model, networks)[0]
    values = _to_fractions(*bound_model.compute_totals(networks))
    offset_values = {}
    for block, block_model in model.iter_offset_models(bound_model):
        (totals,) = _to_fractions(*block_model.compute_totals(networks)).values()
        for index, name in enumerate(_iter_names(block)):
            offset_values[f"offset({name})"] = totals[index : index + 1]
    arguments = {field.name: getattr(statistic, field.name) for field in fields(statistic)}
    arguments["scalar_blocks"] = statistic.scalar_blocks.union(offset_values)
    arguments["settings"] = {
        name: value for name, value in statistic.settings.items() if name != OMITTED_TIES_SETTING
    }
    reported = ReportedStatistic(**arguments, resolved_model=model, target=statistic)
    return _replace_values(reported, values | offset_values)


def subtract_fixed_ties(bound_model: BoundModel, statistic: Statistic) -> Statistic:
    """Convert an aligned target that counts all ties to the statistic of `bound_model`."""
    return _shift_by_fixed_ties(bound_model, statistic, -1)


def restore_fixed_ties(bound_model: BoundModel, statistic: Statistic) -> Statistic:
    """Invert `subtract_fixed_ties`."""
    if OMITTED_TIES_SETTING not in statistic.settings:
        return statistic
    settings = dict(statistic.settings)
    del settings[OMITTED_TIES_SETTING]
    return replace(_shift_by_fixed_ties(bound_model, statistic, 1), settings=settings)


def _shift_by_fixed_ties(bound_model: BoundModel, statistic: Statistic, sign: int) -> Statistic:
    if not isinstance(bound_model, ConstrainedBoundModel):
        return statistic
    space = bound_model.sample_space
    if not space.fixed_ties.size:
        return statistic
    tails, heads = space.fixed_ties
    fixed_network = Network(bound_model.nodes, tails, heads, space.is_directed)
    fixed_values = _to_fractions(*bound_model.unconstrained_model.compute_totals([fixed_network]))
    values = {
        name: totals + sign * statistic.network_count * fixed_values[name]
        for name, totals in _to_fractions(statistic.numerators, statistic.denominator).items()
    }
    return _replace_values(statistic, values)


def _to_fractions(numerators: Mapping[str, Array], denominator: int) -> dict[str, Array]:
    return {
        name: np.array([Fraction(value, denominator) for value in values.tolist()], object)
        for name, values in numerators.items()
    }


def _replace_values(statistic: Statistic, values: Mapping[str, Array]) -> Statistic:
    arrays, denominator = to_common_denominator(list(values.values()), None)
    numerators = {
        name: set_read_only(promote_dtype(array, get_max_abs(array)))
        for name, array in zip(values, arrays, strict=True)
    }
    return replace(statistic, numerators=numerators, denominator=denominator)


def remove_fixed_parts(model: Model, statistic: Statistic) -> tuple[Model, Statistic]:
    """Invert `add_fixed_parts`. Any other target loses only its offsets."""
    if (
        isinstance(statistic, ReportedStatistic)
        and statistic.resolved_model == model
        and statistic.node_set is statistic.target.node_set
    ):
        return statistic.resolved_model, statistic.target
    numerators = {
        name: values
        for name, values in statistic.numerators.items()
        if not name.startswith("offset(")
    }
    if len(numerators) == len(statistic.numerators):
        return model, statistic
    scalar_blocks = statistic.scalar_blocks.intersection(numerators)
    return model, replace(statistic, numerators=numerators, scalar_blocks=scalar_blocks)


def get_offset_coefficients(bound_model: BoundModel) -> dict[str, float]:
    """Return the value of `offset_coef` for each offset coefficient, by its name in R."""
    model = bound_model.model
    if not isinstance(model, ERGM) or model.offset_coef is None:
        return {}
    blocks = (block for block, _ in model.iter_offset_models(bound_model))
    names = [f"offset({name})" for block in blocks for name in _iter_names(block)]
    return dict(zip(names, model.offset_coef, strict=True))


def _iter_names(block: BoundTerm) -> Iterator[str]:
    """Yield the name that R gives each entry of `block`."""
    name = block.name if isinstance(block, DyadBlock) else block.coefficient_name
    if isinstance(block, DyadBlock) and block.node_mask is not None:
        yield from (f"{name}{index + 1}" for index in np.flatnonzero(block.node_mask))
    elif block.labels is None:
        yield name
    else:
        yield from (f"{name}.{label}" for label in block.labels)
