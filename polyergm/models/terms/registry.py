"""The table from a term's name in a formula to its class."""

from functools import cache
from importlib import import_module
from pathlib import Path

from polyergm.models.terms.base import Term

TERM_CLASSES: dict[str, type[Term]] = {}


@cache
def load_term_classes() -> dict[str, type[Term]]:
    """Register the built-in terms, and return the table. A degree model never pays for this."""
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        import_module(f"polyergm.models.terms.{path.stem}")
    return TERM_CLASSES


def register_term[TermClass: type[Term]](term_class: TermClass) -> TermClass:
    """Make a term class available to formulas, under its name and its aliases."""
    for name in (term_class.name, *term_class.aliases):
        if TERM_CLASSES.setdefault(name, term_class) is not term_class:
            raise ValueError(f"The term name {name!r} is already registered.")
    return term_class
