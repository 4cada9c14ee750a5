"""Resolving and validating the first argument of a plot."""

from typing import Any

from polyergm.api import diagnose
from polyergm.errors import InputError
from polyergm.mle.results import Fit
from polyergm.mle.verdict import Verdict
from polyergm.models.base import Model
from polyergm.utils.formatting import format_label, format_list


def resolve_verdict(data: Any, model: Model | str | None, **read_options: Any) -> Verdict:
    """Return the verdict of a fit, a verdict itself, or a new one for any other data."""
    verdict = data.verdict if isinstance(data, Fit) else data
    if not isinstance(verdict, Verdict):
        return diagnose(data, model, **read_options)
    arguments = {"model": model, **read_options}
    if names := [name for name, value in arguments.items() if value is not None]:
        raise InputError(
            f"{format_list(names)} must be None when data is a verdict or a fit, which has its "
            "own model and nodes."
        )
    return verdict


def check_result_type(name: str, value: object, expected_type: type, function_name: str) -> None:
    """Raise InputError unless the argument `name` is the type that `function_name` returns."""
    if not isinstance(value, expected_type):
        raise InputError(
            f"{name} must be a result of {function_name}, got {format_label(repr(value))}."
        )
