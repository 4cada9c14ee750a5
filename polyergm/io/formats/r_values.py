"""Conversion of parsed R objects to Python values, one level at a time. No R code is run."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rdata.parser import CharFlags, RObject, RObjectType

from polyergm.data.labels import FactorLevel
from polyergm.utils.arrays import Array

_NUMERIC_TYPES = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)
_TYPE_NAMES = {
    RObjectType.NILVALUE: "NULL",
    RObjectType.LGL: "logical",
    RObjectType.INT: "integer",
    RObjectType.REAL: "numeric",
    RObjectType.STR: "character",
    RObjectType.VEC: "list",
    RObjectType.CLO: "function",
    RObjectType.ENV: "environment",
}


@dataclass(frozen=True, eq=False)
class RValue:
    """An R object, with the encoding of the strings that do not declare one."""

    parsed: RObject
    encoding: str

    @property
    def is_list(self) -> bool:
        return self.parsed.info.type is RObjectType.VEC

    @property
    def is_null(self) -> bool:
        return self.parsed.info.type is RObjectType.NILVALUE

    @property
    def is_numeric(self) -> bool:
        return self.parsed.info.type in _NUMERIC_TYPES

    @cached_property
    def attributes(self) -> dict[str, RValue]:
        pairlist = self.parsed.attributes
        return {} if pairlist is None else dict(RValue(pairlist, self.encoding).iter_pairs())

    @property
    def classes(self) -> list[str]:
        """The result of R's `class`."""
        if "class" in self.attributes:
            return self.attributes["class"].to_list()
        if "dim" in self.attributes:
            return ["matrix"]
        return [_TYPE_NAMES.get(self.parsed.info.type, self.parsed.info.type.name)]

    @property
    def items(self) -> list[RValue]:
        """The items of a list."""
        if not self.is_list:
            raise TypeError(f"a list was expected, got {self.classes[0]}")
        return [RValue(item, self.encoding) for item in self.parsed.value]

    @property
    def names(self) -> list[str]:
        return self.attributes["names"].to_list() if "names" in self.attributes else []

    def iter_pairs(self) -> Iterator[tuple[str, RValue]]:
        """Yield the names and values of a pairlist."""
        cell = self.parsed
        while cell.info.type is RObjectType.LIST:
            tag: Any = cell.tag
            name = self._decode_string((tag.referenced_object or tag).value)
            value, cell = cell.value
            yield str(name), RValue(value, self.encoding)

    def to_dict(self) -> dict[str, RValue]:
        """Return the named items of a list, without those that are NULL."""
        pairs = zip(self.names, self.items, strict=False)
        return {name: item for name, item in pairs if name and not item.is_null}

    def to_list(self) -> list[Any]:
        """Return the entries of an atomic vector, with None for NA, or [] for another object."""
        if self.parsed.info.type is RObjectType.STR:
            return list(map(self._decode_string, self.parsed.value))
        if not self.is_numeric:
            return []
        values = [None if value != value else value for value in self.parsed.value.tolist()]
        if "levels" not in self.attributes:
            return values
        levels = self.attributes["levels"].to_list()
        return [
            None
            if code is None or levels[code - 1] is None
            else FactorLevel.from_code(levels[code - 1], code)
            for code in values
        ]

    def to_scalar(self) -> Any:
        """Return a vector's only entry, a tuple if it has several, or else None."""
        values = self.to_list()
        return values[0] if len(values) == 1 else tuple(values) or None

    def to_matrix(self) -> Array:
        """Return a numeric array in its R shape, with NaN for NA."""
        values = self.parsed.value
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return values.reshape(self.attributes["dim"].to_list(), order="F")

    def _decode_string(self, string: RObject) -> str | None:
        if string.value is None:
            return None
        encoding = self.encoding
        if string.info.gp & CharFlags.UTF8:
            encoding = "utf-8"
        elif string.info.gp & CharFlags.LATIN1:
            encoding = "latin-1"
        return unicodedata.normalize("NFC", string.value.decode(encoding))
