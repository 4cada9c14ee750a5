"""The normal cone of a face: which parameters are identified, and the limits of the others."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from polyergm.geometry.exact_linalg.null_space import LinearForm
from polyergm.geometry.sign_prover import SignProver
from polyergm.geometry.symmetry_partition import SymmetryPartition
from polyergm.utils.arrays import Array

type LinearTermList = list[tuple[int, Any]]


class _ReportedParameter(NamedTuple):
    """A variable, and its value after centering and projection as a linear form."""

    variable: int
    terms: LinearTermList
    can_be_finite: bool


class NormalCone:
    """The directions under which no state scores higher than the face states of its unit.

    A reported parameter is a linear form in θ. It is identified if the form vanishes on the cone,
    and tends to ±inf if the form has a constant sign there. `projection` maps a variable to the
    form that the minimum-norm projection adds to it.
    """

    def __init__(self, symmetry: SymmetryPartition, projection: dict[int, LinearForm]) -> None:
        self.symmetry_partition = symmetry
        self.partition = symmetry.partition
        self.lineality_space = symmetry.lineality_space
        self.model = symmetry.aggregated_statistic.model
        self._projection = projection
        # The direction that exposes the face is in the relative interior of the cone.
        self._interior_direction = symmetry.direction.tolist()
        self.centering_groups = self._select_centering_groups()

    def __getstate__(self) -> dict[str, Any]:
        # The prover's HiGHS model cannot be pickled, and is rebuilt on demand.
        return {name: value for name, value in vars(self).items() if name != "_sign_prover"}

    def compute_identified_mask(self) -> Array:
        """Return a mask of the variables whose reported parameter is identified."""
        mask = np.zeros(self.partition.coordinate_count, bool)
        for variable, terms, can_be_finite in self._iter_parameters():
            mask[variable] = can_be_finite and not self.lineality_space.reduce_form(terms)
        return mask

    def compute_limits(self) -> tuple[Array, float]:
        """Return the limit of each group's variables, and the limit of the intercept."""

        def compute_reported_limit(terms: LinearTermList, can_be_finite: bool) -> float:
            limit = self.compute_form_limit(terms)
            return np.nan if limit == 0 and not can_be_finite else limit

        limits = np.full(self.partition.coordinate_count, np.nan)
        # In order of magnitude, so that each proof can reuse those of similar parameters.
        parameters = sorted(
            self._iter_parameters(), key=lambda parameter: abs(self._evaluate_form(parameter.terms))
        )
        for variable, terms, can_be_finite in parameters:
            limits[variable] = compute_reported_limit(terms, can_be_finite)
        return limits, compute_reported_limit(*self._get_centering_shift(self.model.intercept_name))

    def compute_form_limit(self, terms: LinearTermList) -> float:
        """Return 0 if a form vanishes on the cone, ±inf if its sign is constant, and else NaN."""
        form = self.lineality_space.reduce_form(terms)
        if not form:
            return 0.0
        value = self._evaluate_form(terms)
        if value == 0:
            return np.nan
        sign = 1 if value > 0 else -1
        oriented: LinearForm = {free: sign * coefficient for free, coefficient in form.items()}
        return sign * np.inf if self._sign_prover.is_nonnegative(oriented) else np.nan

    @cached_property
    def _sign_prover(self) -> SignProver:
        reference_groups = [groups[0] for groups in self.centering_groups.values() if groups]
        return SignProver(self.symmetry_partition, reference_groups)

    def _evaluate_form(self, terms: LinearTermList) -> Any:
        """Return the value of a form at the direction that exposes the face."""
        direction = self._interior_direction
        return sum(direction[variable] * coefficient for variable, coefficient in terms)

    def _iter_parameters(self) -> Iterator[_ReportedParameter]:
        for block in self.partition.bound_model.blocks:
            shift, can_be_finite = self._get_centering_shift(block)
            if can_be_finite or block not in self.centering_groups:
                for variable in self._get_representative_variables(block):
                    terms = [(variable, 1), *shift, *self._projection.get(variable, {}).items()]
                    yield _ReportedParameter(variable, terms, can_be_finite)

    def _get_variable(self, block: str, part: int) -> int:
        """Return the variable of a per-node block at one part."""
        column = self.partition.bound_model.blocks[block].column
        return part * self.partition.node_column_count + column

    def _get_representative_variables(self, block: str) -> list[int]:
        """Return a block's variables at the representative of each group, or its scalars."""
        variables = self.partition.get_block_coordinates(block)
        group_count = len(self.symmetry_partition.group_sizes)
        is_representative = variables < group_count * self.partition.node_column_count
        return variables[is_representative | (variables >= self.partition.scalar_offset)].tolist()

    def _build_mean_form(self, block: str) -> LinearTermList:
        """Return a block's mean over its centering groups, or over all nodes if it has none."""
        if groups := self.centering_groups[block]:
            # The centering groups agree on the whole cone, so one node gives their mean.
            return [(self._get_variable(block, groups[0]), 1)]
        variables = self.partition.get_block_coordinates(block)
        weights = self.partition.multiplicities[variables].tolist()
        total_weight = sum(weights)
        return [
            (variable, Fraction(weight, total_weight))
            for variable, weight in zip(variables.tolist(), weights, strict=True)
        ]

    def _get_centering_shift(self, name: str | None) -> tuple[LinearTermList, bool]:
        """Return the form that centering adds to the block `name`, and whether it can be finite.

        Centering moves the mean of each sum-to-zero block from that block to the intercept.
        """
        terms: LinearTermList = []
        can_be_finite = True
        for block, groups in self.centering_groups.items():
            sign = int(name == self.model.intercept_name) - int(name == block)
            if sign:
                mean = self._build_mean_form(block)
                terms += [(variable, sign * weight) for variable, weight in mean]
                can_be_finite &= bool(groups)
        return terms, can_be_finite

    def _select_centering_groups(self) -> dict[str, list[int]]:
        """Choose the groups that each sum-to-zero block is centered over.

        Of the candidates, it prefers a combination that identifies the intercept.
        """
        blocks = self.model.sum_to_zero_blocks

        def is_intercept_unidentified(selection: tuple[list[int], ...]) -> bool:
            means = [
                (self._get_variable(block, groups[0]), 1)
                for block, groups in zip(blocks, selection, strict=True)
                if groups
            ]
            return bool(self.lineality_space.reduce_form(means))

        selections = product(*map(self._find_centering_candidates, blocks))
        return dict(zip(blocks, min(selections, key=is_intercept_unidentified), strict=True))

    def _find_centering_candidates(self, block: str) -> list[list[int]]:
        """Return the sets of groups with the most nodes whose contrasts in `block` are identified.

        A set needs two nodes, unless the block has only one. The default is one empty set.
        """
        symmetry = self.symmetry_partition
        forms = self.lineality_space.forms
        groups_by_form = defaultdict(list)
        for variable in self._get_representative_variables(block):
            group = variable // self.partition.node_column_count
            form = forms[variable]
            remainder = symmetry.remainder_parts[group]
            if remainder < 0 or form == forms[self._get_variable(block, remainder)]:
                groups_by_form[frozenset(form.items())].append(group)
        candidates = list(groups_by_form.values())
        sizes = [int(symmetry.group_sizes[groups].sum()) for groups in candidates]
        min_size = min(2, len(self.partition.bound_model.blocks[block]))
        best_size = max([min_size, *sizes])
        largest = [
            groups for groups, size in zip(candidates, sizes, strict=True) if size == best_size
        ]
        return largest or [[]]
