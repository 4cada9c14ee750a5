"""The options of a count system as a matrix, with long ranges of counts thinned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyergm.mle.dependent.count_system import CountRange, CountSystem, WeightSource
from polyergm.models.graph_batch import GraphBatch
from polyergm.models.point_set import RationalPointSet
from polyergm.utils.arrays import Array, get_max_abs, promote_dtype

# A thinned range keeps this many of its first breakpoints, and then this many on a geometric grid.
_CONSECUTIVE_COUNT = 24
_GRID_COUNT = 10


class WeightTables:
    """The weights of the counts from 0 to `length` - 1, computed once for each source."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._tables: dict[WeightSource, tuple[Array, Array]] = {}

    def get_weights(self, source: WeightSource) -> Array:
        return self._get_table(source)[0]

    def find_breakpoints(self, count_range: CountRange) -> Array:
        """Return the counts of a range between which all of its weights are affine."""
        minimum, maximum = count_range.minimum, count_range.maximum
        breakpoints = [self._get_table(source)[1] for source in count_range.weights.values()]
        counts = np.concatenate([np.array([minimum, maximum]), *breakpoints])
        return np.unique(counts.clip(minimum, maximum))

    def _get_table(self, source: WeightSource) -> tuple[Array, Array]:
        if source not in self._tables:
            if isinstance(source, int):
                weights = np.ones(self._length, np.int64)
                for order in range(abs(source)):
                    weights = weights * (np.arange(self._length) - order) // (order + 1)
                weights = weights if source < 0 else -weights
            else:
                weights = np.array(source.compute_weight_table(self._length), object)
                weights = promote_dtype(weights, 4 * get_max_abs(weights))
            self._tables[source] = weights, np.flatnonzero(np.diff(weights, 2)) + 1
        return self._tables[source]


@dataclass(frozen=True, eq=False)
class CountOptions:
    """The dyads' options, then those of each range at its `counts`, and then the triads'.

    A count at which rounding hides a term's curvature has a second option, with that weight
    raised. A face of these options is then never an artefact of the rounding.
    """

    system: CountSystem
    tables: WeightTables
    counts: tuple[Array, ...]

    @classmethod
    def from_system(cls, system: CountSystem) -> CountOptions:
        tables = WeightTables(max((item.maximum for item in system.ranges), default=0) + 1)
        counts = tuple(_thin_counts(tables.find_breakpoints(item)) for item in system.ranges)
        return cls(system, tables, counts)

    def include_counts(self, counts: Sequence[Array]) -> CountOptions:
        """Return these options and, for each range, those of `counts` that lie in it."""
        merged = tuple(
            np.union1d(old, new.clip(item.minimum, item.maximum))
            for item, old, new in zip(self.system.ranges, self.counts, counts, strict=True)
        )
        return CountOptions(self.system, self.tables, merged)

    @cached_property
    def vectors(self) -> Array:
        system = self.system
        return np.vstack([system.dyad_options, *self._range_vectors, system.triad_options])

    @cached_property
    def class_indices(self) -> Array:
        """The item class of each option."""
        system = self.system
        classes = [*(item.class_index for item in system.ranges), len(system.class_sizes) - 1]
        lengths = [*map(len, self._range_vectors), len(system.triad_classes)]
        return np.append(system.dyad_classes.is_allowed.nonzero()[1], np.repeat(classes, lengths))

    @cached_property
    def range_indices(self) -> list[Array]:
        """For each range, the indices of the options of its `counts`."""
        offsets = np.cumsum([len(self.system.dyad_options), *map(len, self._range_vectors)])
        return [offsets[index] + np.arange(len(counts)) for index, counts in enumerate(self.counts)]

    def find_observed_options(self, graphs: GraphBatch) -> Array:
        """Return a mask of the options that the items of one graph take."""
        system = self.system
        dyad_classes = system.dyad_classes
        mask = np.zeros(len(self.vectors), bool)
        state_counts = dyad_classes.count_states(graphs.union)
        mask[: len(system.dyad_options)] = state_counts[dyad_classes.is_allowed] > 0
        for item, counts, indices in zip(
            system.ranges, self.counts, self.range_indices, strict=True
        ):
            mask[indices] = np.isin(counts, item.observe_counts(graphs))
        if system.triad_classes:
            census = graphs.triad_censuses[0, list(system.triad_classes)]
            mask[-len(census) :] = census > 0
        return mask

    def compute_class_maxima(self, direction: Sequence[int]) -> tuple[Array, Array]:
        """Return each class's maximum score under `direction`, and a mask of the maximizers."""
        scores = RationalPointSet.from_integers(self.vectors).compute_scores(direction)[0]
        maxima = np.full(len(self.system.class_sizes), scores.min(initial=0), scores.dtype)
        np.maximum.at(maxima, self.class_indices, scores)
        return maxima, np.asarray(scores == maxima[self.class_indices], bool)

    def find_missing_counts(
        self, direction: Sequence[int], normals: Sequence[Sequence[int]]
    ) -> list[Array]:
        """Return, for each range, thinned counts that refute a face of these options.

        Such a count scores above its class's maximum, or ties with it and changes a `normal`.
        """
        maxima, is_maximal = self.compute_class_maxima(direction)
        missing_counts = []
        for item, counts in zip(self.system.ranges, self.counts, strict=True):
            candidates = np.setdiff1d(self.tables.find_breakpoints(item), counts, True)
            scores = self.score_counts(item, candidates, direction)
            maximum = maxima[item.class_index]
            missing = candidates[[scores.argmax()] if (scores > maximum).any() else []].tolist()
            tied = candidates[scores == maximum]
            reference = self.vectors[
                (is_maximal & (self.class_indices == item.class_index)).argmax()
            ]
            for normal in normals if len(tied) else ():
                value = np.array(normal, object) @ reference.astype(object)
                missing += tied[self.score_counts(item, tied, normal) != value][:1].tolist()
            missing_counts.append(np.array(missing, np.int64))
        return missing_counts

    def score_counts(self, item: CountRange, counts: Array, direction: Sequence[int]) -> Array:
        """Return the inner product of `direction` with the option of each of `counts`."""
        coefficients = dict(zip(self.system.row_keys, direction, strict=True))
        scores = np.zeros(len(counts), np.int64)
        for key, source in item.weights.items():
            if coefficients[key] and len(counts):
                weights = self.tables.get_weights(source)[counts].astype(object)
                scores = scores + weights * coefficients[key]
        return scores

    @cached_property
    def _range_vectors(self) -> list[Array]:
        return list(map(self._build_range_vectors, self.system.ranges, self.counts, strict=True))

    def _build_range_vectors(self, item: CountRange, counts: Array) -> Array:
        weights = {
            key: self.tables.get_weights(source)[counts] for key, source in item.weights.items()
        }
        vectors = self.system.stack_rows(weights, len(counts))
        is_unresolved = {
            key: ~np.array(list(map(source.is_weight_resolved, counts.tolist())), bool)
            for key, source in item.weights.items()
            if not isinstance(source, int)
        }
        margins = self.system.stack_rows(
            {key: mask.astype(np.int64) for key, mask in is_unresolved.items()}, len(counts)
        )
        return np.vstack([vectors, (vectors + margins)[margins.any(axis=1)]])


def _thin_counts(counts: Array) -> Array:
    if len(counts) <= _CONSECUTIVE_COUNT + _GRID_COUNT:
        return counts
    grid = np.geomspace(_CONSECUTIVE_COUNT, len(counts) - 1, _GRID_COUNT).round().astype(np.int64)
    return counts[np.union1d(np.arange(_CONSECUTIVE_COUNT), grid)]
