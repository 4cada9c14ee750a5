"""Parsing of `simulate`'s parameters into a vector over a bound model's coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polyergm.data.blocks import is_scalar, parse_node_blocks, parse_unaligned_blocks
from polyergm.data.nodes import NodeSet
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError, LimitError
from polyergm.models.base import Model
from polyergm.models.binding.aggregated_statistic import build_node_columns, concatenate_scalars
from polyergm.models.binding.alignment import align_blocks
from polyergm.models.binding.bound_model import BoundModel
from polyergm.models.sufficient_statistic import bind_model
from polyergm.utils.arrays import Array

MAX_PARAMETER = 1e12
MAX_SIMULATED_NODES = 10_000_000


def parse_parameters(
    model: Model, params: Any, nodes: Any, attributes: Any, directed: bool | None
) -> tuple[BoundModel, Array, Array]:
    """Return the bound model, the finite parameters, and the signs of the infinite parameters."""
    intercept = 0.0
    if model.has_terms and not isinstance(params, Mapping):
        bound_model = bind_model(model, nodes, attributes, directed)
        blocks = _split_flat_parameters(bound_model, params)
    else:
        blocks = dict(params) if isinstance(params, Mapping) else {"degree": params}
        nodes = _resolve_nodes(model, blocks, nodes)
        model = model.resolve_defaults(Statistic(NodeSet(()), blocks))
        bound_model = bind_model(model, nodes, attributes, directed)
        intercept = _parse_intercept(blocks.pop(bound_model.separate_intercept_name, 0))
    theta = _build_parameter_vector(bound_model, blocks)
    _validate_range(np.append(theta, intercept))
    if column_count := bound_model.node_column_count:
        # The intercept has no coordinate, and is absorbed by the first per-node block.
        theta[: bound_model.mode_offsets[-1] * column_count : column_count] += intercept
    direction = np.asarray(np.sign(theta) * np.isinf(theta), np.int64)
    return bound_model, np.nan_to_num(theta, posinf=0, neginf=0), direction


def _split_flat_parameters(bound_model: BoundModel, params: Any) -> dict[Any, Any]:
    """Split a sequence of all of a formula's coefficients into blocks."""
    arrays, _ = parse_unaligned_blocks({"params": params}, allow_infinite=True)
    values = arrays["params"]
    expected_length = sum(map(len, bound_model.blocks.values()))
    if len(values) != expected_length:
        raise InputError(
            f"params must have the model's {expected_length:,} parameters, got {len(values):,}."
        )
    return bound_model.split_blocks(values)


def _resolve_nodes(model: Model, blocks: Mapping[str, Any], nodes: Any) -> Any:
    """Infer omitted `nodes` from `blocks`, or split a flat list of labels into two modes."""
    if nodes is None and not model.has_terms:
        node_set, per_node_blocks, _ = parse_node_blocks(blocks, None, allow_infinite=True)
        if not per_node_blocks:
            raise InputError("With one value for all nodes, nodes= must say which nodes there are.")
        return node_set
    if isinstance(nodes, list | tuple) and not is_scalar(blocks.get("rows")):
        row_count = len(blocks["rows"])
        is_shape = len(nodes) == 2 and nodes[0] == row_count
        if not is_shape:
            return {"rows": nodes[:row_count], "columns": nodes[row_count:]}
    return nodes


def _parse_intercept(value: Any) -> float:
    arrays, _ = parse_unaligned_blocks({"density": value}, allow_infinite=True)
    values = arrays["density"]
    if len(values) != 1:
        raise InputError(f"density must be one number, got {len(values):,} numbers.")
    return float(values[0])


def _build_parameter_vector(bound_model: BoundModel, blocks: Mapping[str, Any]) -> Array:
    """Concatenate `blocks` in coordinate order, broadcasting a number over its block."""
    node_count = len(bound_model.nodes)
    if node_count > MAX_SIMULATED_NODES:
        raise LimitError(
            f"A simulation takes up to {MAX_SIMULATED_NODES:,} nodes, got {node_count:,}."
        )
    arrays, labels = parse_unaligned_blocks(blocks, allow_infinite=True)
    for name, block in bound_model.blocks.items():
        if block.labels is not None and name in arrays and name not in labels:
            arrays[name] = np.repeat(arrays[name], len(block))
            labels[name] = range(len(block))
    aligned = align_blocks(bound_model, arrays, labels)
    node_params = np.array(build_node_columns(bound_model, aligned), float).T.ravel()
    return np.concatenate([node_params, concatenate_scalars(bound_model, aligned).astype(float)])


def _validate_range(values: Array) -> None:
    if np.isposinf(values).any() and np.isneginf(values).any():
        raise InputError(
            "params must not contain both inf and -inf, whose sum is undefined. "
            "To draw from an extended fit, use its sample method."
        )
    max_magnitude = np.abs(values[np.isfinite(values)]).max(initial=0)
    if max_magnitude > MAX_PARAMETER:
        raise LimitError(
            f"params must be infinite or within the limit of {MAX_PARAMETER:g} in magnitude, "
            f"got {max_magnitude:g}."
        )
