"""Progress bars for long work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

_PROGRESS_DELAY_SECONDS = 2


@dataclass(frozen=True)
class ProgressBar:
    """A factory of tqdm bars, which appear on standard error once the work has taken a while."""

    is_enabled: bool

    def __call__(self, description: str, items: Iterable[Any] | None = None, **options: Any) -> Any:
        from tqdm import tqdm

        return tqdm(
            items,
            description,
            leave=False,
            delay=_PROGRESS_DELAY_SECONDS,
            disable=not self.is_enabled,
            **options,
        )
