"""The values of the cells of a contingency table, with their labels and shape."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyergm.data.blocks import is_scalar, split_keys_and_values
from polyergm.data.rationals import check_unmasked
from polyergm.errors import InputError
from polyergm.utils.formatting import format_list

type CellKeys = Sequence[Hashable]


@dataclass(frozen=True)
class CellValues:
    """One value per cell in row-major order, with the labels and shape of the input, if any."""

    values: Any
    keys: CellKeys | None = None
    shape: tuple[int, ...] = ()

    @classmethod
    def from_values(cls, values: Any, block: str = "counts") -> CellValues:
        """Flatten a mapping, a Series, an array or nested lists. `block` names them in errors."""
        if isinstance(values, CellValues):
            return values
        if isinstance(values, Mapping) or hasattr(values, "iloc"):
            keys, flat_values = split_keys_and_values(values)
            return cls(flat_values, keys)
        check_unmasked(values, f"The table of {block}")
        if isinstance(values, list | tuple) and values and not is_scalar(values[0]):
            for row in values:
                check_unmasked(row, f"The table of {block}")
            table = np.array(values, object)
            return cls(table.ravel().tolist(), shape=table.shape)
        if getattr(values, "ndim", 1) > 1:
            return cls(np.asarray(values).ravel(), shape=values.shape)
        return cls(values)

    def __post_init__(self) -> None:
        if self.keys is not None and len(set(self.keys)) < len(self.keys):
            raise InputError(
                f"Some cells have the same label, among {format_list(self.keys, len(self.keys))}. "
                "Give each cell once, or give the numbers alone, in the design's order."
            )
