"""Maximum likelihood estimation: existence verdicts, fits, simulation and goodness of fit.

Every name here is the same object as the name in the top-level `polyergm` namespace.
"""

from typing import Any

import lazy_loader

import polyergm

# These are defined outside this package, where lazy_loader cannot resolve them.
_TOP_LEVEL_NAMES = ("Face", "diagnose", "diagnose_each", "fit", "fit_each", "simulate")

_get_local_attribute, _, _local_names = lazy_loader.attach_stub(__name__, __file__)

__all__ = sorted([*_local_names, *_TOP_LEVEL_NAMES])


def __getattr__(name: str) -> Any:
    if name in _TOP_LEVEL_NAMES:
        return getattr(polyergm, name)
    return _get_local_attribute(name)


def __dir__() -> list[str]:
    return list(__all__)
