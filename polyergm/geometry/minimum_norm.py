"""Projection of linearly dependent parameters onto their minimum-norm representative."""

import numpy as np

from polyergm.geometry.exact_linalg.null_space import LinearForm, NullSpace
from polyergm.geometry.symmetry_partition import SymmetryPartition
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.utils.arrays import Array

# With more dependencies, a proper face skips the exact projection and reports their terms as NaN.
MAX_PROJECTED_EQUATIONS = 100


def select_linear_dependencies(
    aggregated: AggregatedStatistic, equations: list[Array]
) -> list[Array]:
    """Return the normals in `equations` that relate two or more nonconstant reported terms.

    An equation in a single term says that the term is always 0, so its parameter is undefined.
    """
    normals = [normal * aggregated.is_reported for normal in equations]
    is_constant = np.zeros(aggregated.coordinate_count, bool)
    for normal in normals:
        # Node entries are counts, so a sum of them is always 0 only if each of them is.
        is_sum_of_counts = not normal[aggregated.scalar_offset :].any() and not (
            (normal > 0).any() and (normal < 0).any()
        )
        if is_sum_of_counts or np.count_nonzero(normal) == 1:
            is_constant |= normal != 0
    dependencies = (normal * ~is_constant for normal in normals)
    return [dependency for dependency in dependencies if dependency.any()]


def build_float_projection(
    aggregated: AggregatedStatistic, dependencies: list[Array]
) -> tuple[Array, Array]:
    """Return L and R such that θ - L R θ is orthogonal to `dependencies` on the user's scale."""
    if aggregated.float_scales is not None:
        dependencies = [dependency * aggregated.float_scales for dependency in dependencies]
    left = np.array([dependency / np.abs(dependency).max() for dependency in dependencies], float).T
    weights = np.sqrt(aggregated.multiplicities) * aggregated.parameter_scales
    return left, np.linalg.pinv(left * weights[:, None], rtol=0) * weights


def build_exact_projection(
    symmetry: SymmetryPartition, dependencies: list[Array]
) -> dict[int, LinearForm]:
    """Return each entry of -L R u as an exact linear form in u, for u in the lineality space.

    L and R are those of `build_float_projection`, on the coordinates of `symmetry.partition`.
    """
    partition = symmetry.partition
    aggregated = symmetry.aggregated_statistic
    class_indices = aggregated.get_part_indices(partition.representatives)
    basis = np.array(
        [aggregated.take_parts(dependency, class_indices) for dependency in dependencies]
    )
    weighted_basis = basis * partition.multiplicities * partition.denominators**2
    # The normal equations have a multiplier for each dependency, followed by the variables of u.
    offset = len(dependencies)
    system = NullSpace(range(offset + partition.coordinate_count))
    for row, gram_row in zip(weighted_basis, weighted_basis @ basis.T, strict=True):
        inner_product = symmetry.lineality_space.reduce_form(
            (variable, value) for variable, value in enumerate(row.tolist()) if value
        )
        shifted_terms = [(offset + variable, value) for variable, value in inner_product.items()]
        system.add_equation([*enumerate(gram_row.tolist()), *shifted_terms])
    forms = (system.reduce_form(enumerate(column.tolist())) for column in basis.T)
    return {
        variable: {free - offset: value for free, value in form.items()}
        for variable, form in enumerate(forms)
    }
