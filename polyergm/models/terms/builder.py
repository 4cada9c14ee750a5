"""From the text of a formula to its terms."""

import inspect
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from polyergm.errors import InputError
from polyergm.models.arguments import match_arguments
from polyergm.models.formula import INTERACTION, OFFSET, TermCall, parse_formula
from polyergm.models.terms.base import IndependentTerm, Term
from polyergm.models.terms.interaction import Interaction
from polyergm.models.terms.offset import Offset
from polyergm.models.terms.registry import load_term_classes
from polyergm.models.terms.user_defined import UserTerm
from polyergm.utils.formatting import format_label

type UserFunctions = Mapping[str, Callable[[Any], Any]]

# These are not misspellings, and the nearest supported name is a different statistic.
_UNSUPPORTED_STATNET_TERM_PATTERN = re.compile(
    r"""(node[io]?|b[12])(covrange|factordistinct) | b[12](mindegree|nodematch|starmix|twostar)
    | [io]?degree1\.5 | (in)?transitive | (near)?simmelian | simmelianties | three(path|trail)
    | attrcov | balance | coincidence | degcor | degcrossprod | dyadcov | hamming | isolatededges
    | localtriangle | opentriad | smalldiff | tripercent
    | Curve | Exp | F | For | Label | Log | NodematchFilter | Offset | Parametri[sz]e | Prod
    | Proj[12] | Project | S | Sum | Symmetrize""",
    re.VERBOSE,
)


def build_terms(formula: str, user_functions: UserFunctions) -> list[Term | Offset]:
    """Return the terms of `formula`, in order."""
    return [
        Offset(_build_term(call.arguments[0], user_functions))
        if call.name == OFFSET
        else _build_term(call, user_functions)
        for call in parse_formula(formula)
    ]


def _build_term(call: TermCall, user_functions: UserFunctions) -> Term:
    """Return the term that `call` names, or raise InputError if it does not take the arguments."""
    if call.name == OFFSET:
        raise InputError("offset() must be outermost, as in offset(a:b), got one inside a term.")
    if call.name == INTERACTION:
        left, right = (
            tuple(_build_factor(factor, user_functions) for factor in side)
            for side in call.arguments
        )
        return Interaction(left, right)
    constructors: dict[str, Callable[..., Term]] = {**load_term_classes()}
    if call.name in user_functions:
        constructors[call.name] = lambda: UserTerm(call.name, user_functions[call.name])
    if call.name not in constructors:
        raise InputError(_describe_unknown_term(call.name, [*load_term_classes(), *user_functions]))
    signature = inspect.signature(constructors[call.name])
    positional_names = [
        name
        for name, parameter in signature.parameters.items()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    surplus, keywords = match_arguments(positional_names, call.arguments, call.keywords)
    try:
        if surplus:
            raise TypeError("too many positional arguments")
        signature.bind(**keywords)
    except TypeError as error:
        names = ", ".join(name.rstrip("_").replace("_", ".") for name in signature.parameters)
        raise InputError(
            f"In {call.name}: {error}. Its arguments are: {names or 'none'}."
        ) from None
    return constructors[call.name](**keywords)


def _build_factor(call: TermCall, user_functions: UserFunctions) -> IndependentTerm:
    term = _build_term(call, user_functions)
    if not isinstance(term, IndependentTerm):
        raise InputError(
            f"The terms of an interaction must be dyad-independent, got {term.display_name}."
        )
    return term


def _describe_unknown_term(name: str, known_names: list[str]) -> str:
    """Return the error message, with the nearest known name and the ways to supply a term."""
    label = format_label(name)
    if _UNSUPPORTED_STATNET_TERM_PATTERN.fullmatch(name):
        problem = f"The statnet term {label} is not supported."
    else:
        matches = get_close_matches(name.lower(), known_names, n=1, cutoff=0)
        problem = f"Unknown term {label}. The nearest name is {matches[0]}."
    return (
        f"{problem} To supply a sum over ties, write edgecov('{label}') and give "
        f"covariates={{'{label}': matrix}}. To supply another statistic of an undirected network, "
        f"give terms={{'{label}': function of a networkx graph}}."
    )
