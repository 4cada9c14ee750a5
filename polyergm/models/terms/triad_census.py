"""The term that counts the triads of each class."""

from dataclasses import dataclass
from typing import Any

from polyergm.errors import InputError
from polyergm.models.terms.arguments import list_values
from polyergm.models.terms.base import TermContext
from polyergm.models.terms.dependent import ALL_KINDS, DependentTerm, TermFamily
from polyergm.models.terms.levels import select_levels
from polyergm.models.terms.registry import register_term
from polyergm.models.terms.weighted import WeightedTriads
from polyergm.models.triads import TRIAD_NAMES, UNDIRECTED_TRIAD_CLASSES
from polyergm.utils.formatting import format_label


@register_term
@dataclass(frozen=True, eq=False)
class TriadCensus(TermFamily):
    """The number of triads of each class in `levels`. Class 0, the empty triad, is the base."""

    levels: Any = None

    name = "triadcensus"
    kinds = ALL_KINDS

    def bind(self, context: TermContext) -> list[DependentTerm]:
        if context.kind == "directed":
            class_indices = {name: index for index, name in enumerate(TRIAD_NAMES)}
        else:
            class_indices = {
                str(tie_count): index for tie_count, index in enumerate(UNDIRECTED_TRIAD_CLASSES)
            }
        return [
            WeightedTriads(
                f"{self.name}.{label}",
                tuple(int(index == class_indices[label]) for index in range(len(TRIAD_NAMES))),
            )
            for label in self._select_labels(list(class_indices))
        ]

    def _select_labels(self, labels: list[str]) -> list[str]:
        if self.levels is None:
            return labels[1:]
        numbers = list_values(self.levels)
        if not all(type(number) is int for number in numbers):
            return [labels[index] for index in select_levels(labels, self.levels, "levels")]
        # Unlike the levels of an attribute, the classes are numbered from 0.
        if not numbers or not all(0 <= number < len(labels) for number in numbers):
            raise InputError(
                f"In {self.name}, levels= must be class numbers from 0 to {len(labels) - 1}, or "
                f"class names in quotes, got {format_label(self.levels)}."
            )
        return [labels[number] for number in numbers]
