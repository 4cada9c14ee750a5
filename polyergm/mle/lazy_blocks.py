"""A mapping of parameter blocks that computes each block on first access."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from polyergm.data.statistic import Statistic


class LazyBlocks(Mapping[str, Any]):
    """A mapping from block name to `compute_block(name)`, which is called once for each block.

    A key may also name a single entry of a block, in any form that `statistic` resolves. The
    `offset_values` can be looked up by name, but are not blocks.
    """

    def __init__(
        self,
        block_names: Sequence[str],
        compute_block: Callable[[str], Any],
        statistic: Statistic,
        offset_values: Mapping[str, Any] | None = None,
    ) -> None:
        self._block_names = block_names
        self._compute_block = compute_block
        self._statistic = statistic
        self._offset_values = offset_values or {}
        self._cache: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self._offset_values:
            return self._offset_values[name]
        if name in self._block_names:
            block_name, index = name, None
        else:
            block_name, index = self._statistic.resolve_name(name)
        if block_name not in self._cache:
            self._cache[block_name] = self._compute_block(block_name)
        values = self._cache[block_name]
        if index is None:
            return values
        return values[index] if values.ndim > 1 else values.item(index)

    def __contains__(self, name: object) -> bool:
        if name in self._offset_values:
            return True
        with suppress(KeyError):
            return name in self._block_names or bool(self._statistic.resolve_name(str(name)))
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._block_names)

    def __len__(self) -> int:
        return len(self._block_names)

    def __repr__(self) -> str:
        return repr(dict(self))
