"""Closed-form realizability of a joint degree matrix and of a shell distribution."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import accumulate, compress
from math import comb, isqrt
from numbers import Integral
from typing import Any

import numpy as np

from polyergm.data.blocks import is_scalar
from polyergm.data.network import Network
from polyergm.data.nodes import NodeSet, check_node_count, resolve_node_set
from polyergm.data.rationals import to_fraction, to_real_array
from polyergm.errors import InputError
from polyergm.projection.constructions.networks import build_edges_from_degrees, check_stub_count
from polyergm.projection.results import Realization
from polyergm.utils.arrays import Array, set_read_only
from polyergm.utils.formatting import format_count, format_label

# The non-zero number of edges for each pair of degrees, smaller degree first.
type JointDegreeMatrix = Mapping[tuple[int, ...], Any]


def _build_graph(nodes: NodeSet, edges: Array) -> Network:
    tails, heads = map(set_read_only, np.sort(edges.astype(np.int64), axis=0))
    return Network(nodes, tails, heads, False)


def _build_node_set(node_count: int, node_list: NodeSet | None) -> NodeSet:
    check_node_count(node_count)
    return resolve_node_set([node_count], node_list)


def _parse_counts(block_name: str, values: Any) -> list[Any]:
    return [to_fraction(value, block_name) for value in to_real_array(values, block_name).tolist()]


def _parse_degree_key(key: Any) -> tuple[int, ...]:
    """Return the degrees in a key such as 2, (1, 2) or "1.2"."""
    if isinstance(key, str):
        return tuple(map(int, re.findall(r"\d{1,9}", key)))
    degrees = key if isinstance(key, tuple) else [key]
    if not all(isinstance(degree, Integral) and int(degree) >= 0 for degree in degrees):
        raise InputError(
            f"A key must name degrees, as integers >= 0, got {format_label(repr(key))}."
        )
    return tuple(map(int, degrees))


def _parse_joint_degree_matrix(block: Any) -> JointDegreeMatrix:
    """Parse a mapping from pairs of degrees, a matrix from degree 1, or the term's flat list."""
    if is_scalar(block):
        raise InputError(
            "The block 'jdm' must have a count for each pair of degrees, got "
            f"{format_label(repr(block))}."
        )
    if isinstance(block, Mapping):
        keys = list(map(_parse_degree_key, block))
        counts = _parse_counts("jdm", block.values())
    elif np.ndim(block) == 2:
        keys = [(row + 1, column + 1) for row, column in np.ndindex(np.shape(block))]
        counts = _parse_counts("jdm", np.ravel(block))
        is_triangular = not np.tril(block, -1).any() or not np.triu(block, 1).any()
        if is_triangular:
            keys, counts = list(compress(keys, counts)), list(filter(None, counts))
    else:
        counts = _parse_counts("jdm", block)
        max_degree = isqrt(2 * len(counts))
        keys = [(low, high) for high in range(1, max_degree + 1) for low in range(1, high + 1)]
    if len(keys) != len(counts) or any(len(key) != 2 for key in keys):
        raise InputError(
            "The block 'jdm' must have a count for each pair of degrees, keyed as (1, 2)."
        )
    matrix: dict[tuple[int, ...], Any] = {}
    for key, count in zip(keys, counts, strict=True):
        if matrix.setdefault(tuple(sorted(key)), count) != count:
            raise InputError(f"The block 'jdm' has two different counts for the degrees {key}.")
    return {key: count for key, count in matrix.items() if count}


def realize_joint_degree_matrix(
    block: Any, node_count: int | None, max_degree: int | None, node_list: NodeSet | None
) -> Realization:
    """Decide a joint degree matrix by Stanton and Pinar's conditions. Other nodes are isolates.

    `max_degree` is where the model truncates the matrix, if it does.
    """
    matrix = _parse_joint_degree_matrix(block)
    # The number of edge endpoints at the nodes of each degree.
    stub_counts = Counter[int]()
    for (low, high), count in matrix.items():
        if max_degree is not None and high > max_degree:
            raise InputError(
                f"The model stops at degree {max_degree}, and the block 'jdm' has degree {high}."
            )
        if count < 0 or count % 1 or not low:
            reason = f"There cannot be {count} edges between degrees {low} and {high}."
            return Realization(False, reason)
        stub_counts[low] += int(count)
        stub_counts[high] += int(count)
    class_sizes = {degree: count // degree for degree, count in stub_counts.items()}
    violation = _describe_joint_degree_violation(matrix, stub_counts, class_sizes, node_count)
    if violation is None:
        if node_count is None:
            node_count = sum(class_sizes.values())
        nodes = _build_node_set(node_count, node_list)
        factory = partial(_build_joint_degree_graph, matrix, class_sizes, nodes)
        return Realization(True, "It meets Stanton and Pinar's conditions.", factory)
    if max_degree is not None and (node_count is None or max_degree < node_count - 1):
        reason = f"It needs nodes of a degree above {max_degree}. Without them: {violation}"
        return Realization(None, reason)
    return Realization(False, violation)


def _describe_joint_degree_violation(
    matrix: JointDegreeMatrix,
    stub_counts: Mapping[int, int],
    class_sizes: Mapping[int, int],
    node_count: int | None,
) -> str | None:
    """Return the first of Stanton and Pinar's conditions that fails, as a sentence, or None."""
    for degree, count in stub_counts.items():
        if count % degree:
            return (
                f"The nodes of degree {degree} have {count:,} edge endpoints in total, which is "
                f"not a multiple of {degree}."
            )
    for (low, high), count in matrix.items():
        pair_count = (
            comb(class_sizes[low], 2) if low == high else class_sizes[low] * class_sizes[high]
        )
        if count > pair_count:
            return (
                f"Degrees {low} and {high} have {format_count(int(count), 'edge')}, and at most "
                f"{pair_count:,} are possible."
            )
    required_count = sum(class_sizes.values())
    if node_count is not None and required_count > node_count:
        return f"It needs {required_count:,} nodes, and there are {node_count:,}."
    return None


def _build_joint_degree_graph(
    matrix: JointDegreeMatrix, class_sizes: Mapping[int, int], nodes: NodeSet
) -> Network:
    """Construct the graph, by assigning the stubs of each degree class to its nodes round-robin."""
    check_stub_count(sum(degree * size for degree, size in class_sizes.items()))
    offsets = dict(zip(class_sizes, accumulate(class_sizes.values(), initial=0), strict=False))
    assigned_counts = Counter[int]()

    def assign_stubs(degree: int, count: int) -> Array:
        start = assigned_counts[degree]
        assigned_counts[degree] += count
        return np.arange(start, start + count) % class_sizes[degree]

    edges = [np.empty((2, 0), np.int64)]
    for (low, high), count in matrix.items():
        if low == high:
            class_degrees = np.bincount(assign_stubs(low, 2 * int(count)))
            edges.append(offsets[low] + build_edges_from_degrees(class_degrees))
        else:
            tails = offsets[low] + np.sort(assign_stubs(low, int(count)))
            heads = offsets[high] + assign_stubs(high, int(count))
            edges.append(np.array([tails, heads]))
    return _build_graph(nodes, np.hstack(edges))


def _parse_shell_distribution(block: Any) -> dict[int, Any]:
    """Return the non-zero size of each shell, from a mapping or from a list that starts at 0."""
    keys = list(map(_parse_degree_key, block)) if isinstance(block, Mapping) else None
    if is_scalar(block) or any(len(key) != 1 for key in keys or ()):
        raise InputError("The block 'shell' must have a count for each shell, from shell 0 on.")
    sizes = _parse_counts("shell", block if keys is None else block.values())
    shells = range(len(sizes)) if keys is None else [shell for (shell,) in keys]
    return {shell: size for shell, size in zip(shells, sizes, strict=True) if size}


def realize_shell_distribution(
    block: Any, node_count: int | None, max_shell: int | None, node_list: NodeSet | None
) -> Realization:
    """Decide a shell distribution: it is realizable if its highest shell k has k + 1 nodes or more.

    `max_shell` is where the model truncates the distribution, if it does.
    """
    sizes = _parse_shell_distribution(block)
    if max_shell is not None and max(sizes, default=0) > max_shell:
        raise InputError(
            f"The model stops at shell {max_shell}, and the block 'shell' has shell {max(sizes)}."
        )
    for shell, size in sizes.items():
        if size < 0 or size % 1:
            return Realization(False, f"There cannot be {size} nodes in shell {shell}.")
    total = int(sum(sizes.values()))
    if node_count is not None and total != node_count:
        if total > node_count or max_shell is None:
            reason = f"The shells have {total:,} nodes, and there are {node_count:,}."
            return Realization(False, reason)
        # The remaining nodes are above the truncation, where the next shell needs the fewest.
        sizes[max_shell + 1] = node_count - total
        total = node_count
    highest = max(sizes, default=0)
    if sizes and sizes[highest] <= highest:
        reason = f"A {highest}-core needs {highest + 1:,} nodes, and this has {sizes[highest]}."
        return Realization(False, reason)
    factory = partial(_build_shell_graph, sizes, _build_node_set(total, node_list))
    return Realization(True, "The top shell has enough nodes for a clique.", factory)


def _build_shell_graph(sizes: Mapping[int, Any], nodes: NodeSet) -> Network:
    """Construct the graph: in decreasing shell order, a node of shell k joins the first k nodes."""
    check_stub_count(2 * int(sum(shell * size for shell, size in sizes.items())))
    shells = sorted(sizes, reverse=True)
    node_shells = np.repeat(np.array(shells, np.int64), [int(sizes[shell]) for shell in shells])
    node_indices = np.arange(len(node_shells))
    edge_counts = np.minimum(node_shells, node_indices)
    heads = np.repeat(node_indices, edge_counts)
    tails = np.arange(len(heads)) - (np.cumsum(edge_counts) - edge_counts)[heads]
    return _build_graph(nodes, np.array([tails, heads]))
