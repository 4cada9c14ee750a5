"""Keeps the formulas of format version 1 at the meaning that polyergm 0.2.0 gave them.

Since 0.3.0, a formula means what it means in R's ergm. These spellings changed:

- `base=` beside `levels=`, `levels2=` or `nodes=` overrode them, and is now ignored.
- `nodemix(base=0)` kept all cells, and now omits the first.
- These are now refused: cell names in `levels2=`, `nodemix(levels=)` on two modes, `nodes=` out of
  node order, a list of both names and indices, `c(I(7), I(2))`, and `gwesp` without `fixed=TRUE`.

`migrate_content` rewrites each of them on load. `disambiguate_formula` removes the first two
before a new release is written, so no file depends on the version that wrote it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyergm.data.attributes import factorize_attribute
from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.errors import InputError
from polyergm.models.ergm import ERGM
from polyergm.models.expressions import format_argument
from polyergm.models.formula import MAX_LENGTH, TermCall, parse_formula
from polyergm.models.terms.base import TermContext
from polyergm.models.terms.levels import select_levels
from polyergm.models.terms.mixing import NodeMix
from polyergm.privacy.formula_text import format_formula, format_value

type Arguments = dict[str, Any]

# The positional parameters of the terms that can need a rewrite, named as in 0.2.0.
_POSITIONAL_PARAMETERS = {
    "sociality": (),
    "sender": ("base", "nodes"),
    "receiver": ("base", "nodes"),
    "mutual": ("same", "by", "diff", "levels"),
    "nodematch": ("attr", "diff", "keep", "levels"),
    "nodefactor": ("attr", "base", "levels"),
    "nodemix": ("attr", "base", "b1levels", "b2levels", "levels", "levels2"),
    "absdiff": ("attr", "pow"),
    "gwesp": ("decay", "fixed"),
}
# For each term that has `base=`, the parameter that makes the same selection.
_BASE_ALTERNATIVES = {
    "sociality": "nodes",
    "sender": "nodes",
    "receiver": "nodes",
    "nodefactor": "levels",
    "nodemix": "levels2",
}
# A quoted string, "I(", a parenthesis, or any other character.
_TOKEN = re.compile(
    r"""['\u2018\u2019](?:\\.|[^'\u2018\u2019\\])*['\u2018\u2019]"""
    r"""|["\u201c\u201d](?:\\.|[^"\u201c\u201d\\])*["\u201c\u201d]|\bI\s*\(|.""",
    re.DOTALL,
)


def disambiguate_formula(formula: str) -> str:
    """Return an equivalent formula with no `base=` that is ignored now and applied in a file."""
    calls = parse_formula(formula)
    unambiguous_calls = list(map(_remove_ignored_base, calls))
    return formula if unambiguous_calls == calls else format_formula(unambiguous_calls)


def _remove_ignored_base(call: TermCall) -> TermCall:
    arguments = _get_named_arguments(call)
    if call.name not in _BASE_ALTERNATIVES or arguments.get("base") is None:
        return call
    if not _is_base_ignored(call.name, arguments):
        return call
    del arguments["base"]
    return _build_call(call.name, arguments)


def _is_base_ignored(term_name: str, arguments: Arguments) -> bool:
    """Return whether the current meaning of the term does not depend on its `base=`."""
    is_zero = not any(_to_list(arguments["base"]))
    return _BASE_ALTERNATIVES[term_name] in arguments or (term_name == "nodemix" and is_zero)


def migrate_content(content: Mapping[str, Any], nodes: NodeSet) -> Mapping[str, Any]:
    """Return the content of a release file with the same meaning in the current syntax.

    `nodes` are the file's nodes, with their attributes. A formula that needs no rewrite keeps its
    text. What was invalid in 0.2.0 is left for the caller to refuse.
    """
    model_entry = content.get("model")
    if not isinstance(model_entry, Mapping) or model_entry.get("name") != ERGM.name:
        return content
    formula = model_entry.get("formula")
    if not isinstance(formula, str) or len(formula) > MAX_LENGTH:
        return content
    try:
        calls = parse_formula(formula)
    except InputError:
        formula = _expand_identity_calls(formula)
        calls = parse_formula(formula)
    # This also checks each call against its term's signature.
    attribute_names = ERGM(formula).attribute_names
    kind: NetworkKind = "directed" if content.get("directed") is True else "undirected"
    context = TermContext(nodes, "bipartite" if nodes.is_two_mode else kind, {})
    migrated_calls = [_migrate_call(call, context) for call in calls]
    if migrated_calls != calls:
        formula = format_formula(migrated_calls)

    # 0.2.0 also stored any attribute that had the name of a selected level or node.
    unused_names = _get_text_keywords(calls) - set(attribute_names)
    attributes = {
        name: values for name, values in content["attributes"].items() if name not in unused_names
    }
    migrated = {**content, "model": {**model_entry, "formula": formula}, "attributes": attributes}
    for key in ("noisy", "denoised"):
        if isinstance(content.get(key), Mapping):
            migrated[key] = _rename_blocks(content[key], calls)
    return migrated


def _expand_identity_calls(formula: str) -> str:
    """Replace each `I(...)` by the level names that it stands for."""
    # The text so far at each open parenthesis, outermost first.
    stack = [""]
    for token in _TOKEN.findall(formula):
        if token.endswith("("):
            stack.append(token)
        elif token == ")" and len(stack) > 1:
            text = stack.pop() + token
            if text.startswith("I"):
                names = parse_formula(f"term({text})")[0].arguments[0]
                text = format_value(names)
            stack[-1] += text
        else:
            stack[-1] += token
    return "".join(stack)


def _migrate_call(call: TermCall, context: TermContext) -> TermCall:
    """Return the call that means now what `call` meant in 0.2.0."""
    if call.name not in _POSITIONAL_PARAMETERS:
        return call
    arguments = _get_named_arguments(call)
    if call.name == "gwesp":
        arguments.setdefault("fixed", True)
    _migrate_base(call.name, arguments)
    if isinstance(arguments.get("nodes"), list):
        labels = context.nodes.labels_by_mode[0]
        arguments["nodes"] = _migrate_node_selection(labels, arguments["nodes"])
    attribute = arguments.get("attr") or arguments.get("same") or arguments.get("by")
    if isinstance(attribute, str):
        _migrate_levels(call.name, arguments, attribute, context.nodes)
    if any(isinstance(item, str) for item in _to_list(arguments.get("levels2"))):
        all_cells = NodeMix(**arguments | {"levels2": True}).bind(context)
        arguments["levels2"] = _convert_names_to_indices(
            all_cells.labels or (), _to_list(arguments["levels2"]), "levels2"
        )
    return call if arguments == _get_named_arguments(call) else _build_call(call.name, arguments)


def _migrate_base(term_name: str, arguments: Arguments) -> None:
    """Replace a `base=` that would now be ignored by the selection that it made."""
    if arguments.get("base") is None or not _is_base_ignored(term_name, arguments):
        return
    base_indices = _to_list(arguments["base"])
    if all(type(index) is int and index >= 0 for index in base_indices):
        del arguments["base"]
        exclusions = [-index for index in base_indices if index]
        arguments[_BASE_ALTERNATIVES[term_name]] = exclusions or True


def _migrate_node_selection(labels: Sequence[Any], selection: list[Any]) -> list[Any]:
    """Return a list for `nodes=` that selects the same nodes, in node order."""
    if _is_mixed(selection):
        selection = _convert_names_to_indices(labels, selection, "nodes")
    indices = select_levels(labels, selection, "nodes")
    if indices == sorted(indices):
        return selection
    return [item for _, item in sorted(zip(indices, selection, strict=True))]


def _migrate_levels(term_name: str, arguments: Arguments, attribute: str, nodes: NodeSet) -> None:
    """Rewrite a `levels=` that mixes names and indices, or that is nodemix's on two modes."""
    selection = arguments.get("levels")
    if selection is None or selection is True:
        return
    levels, codes = factorize_attribute(nodes, attribute)
    if _is_mixed(selection):
        arguments["levels"] = _convert_names_to_indices(levels, selection, "levels")
    if (
        term_name != "nodemix"
        or not nodes.is_two_mode
        or arguments.keys() & {"b1levels", "b2levels"}
    ):
        return
    selected_codes = select_levels(levels, arguments.pop("levels"), "levels")
    for mode, parameter in enumerate(("b1levels", "b2levels")):
        # These parameters index the levels that occur in their mode.
        mode_codes = np.unique(codes[nodes.get_mode_slice(mode)]).tolist()
        mode_indices = {code: index for index, code in enumerate(mode_codes, 1)}
        indices = [mode_indices[code] for code in selected_codes if code in mode_indices]
        # An empty list is invalid, so an empty selection excludes every level.
        arguments[parameter] = indices or [-index for index in mode_indices.values()] or True


def _convert_names_to_indices(
    levels: Sequence[Any], selection: list[Any], parameter: str
) -> list[Any]:
    """Return `selection` with each name replaced by its 1-based index in `levels`."""
    names = [item for item in selection if isinstance(item, str)]
    indices = dict(zip(names, select_levels(levels, names, parameter), strict=True))
    return [indices[item] + 1 if isinstance(item, str) else item for item in selection]


def _rename_blocks(blocks: Mapping[str, Any], calls: Sequence[TermCall]) -> dict[str, Any]:
    """Rename the blocks whose decay or power 0.2.0 formatted with six significant digits."""
    new_names = {}
    for call in calls:
        arguments = _get_named_arguments(call)
        if call.name == "gwesp":
            prefix, number, suffix = "gwesp.fixed.", arguments.get("decay"), ""
        elif call.name == "absdiff":
            prefix, number, suffix = "absdiff", arguments.get("pow"), f".{arguments['attr']}"
        else:
            continue
        if isinstance(number, int | float):
            new_name = f"{prefix}{format_argument(float(number))}{suffix}"
            if new_name not in blocks:
                new_names[f"{prefix}{number:g}{suffix}"] = new_name
    return {new_names.get(name, name): values for name, values in blocks.items()}


def _get_text_keywords(calls: Sequence[TermCall]) -> set[str]:
    """Return the values of the keyword arguments that are a single string."""
    return {value for call in calls for value in call.keywords.values() if isinstance(value, str)}


def _get_named_arguments(call: TermCall) -> Arguments:
    parameters = _POSITIONAL_PARAMETERS.get(call.name, ())
    return dict(zip(parameters, call.arguments, strict=False)) | call.keywords


def _build_call(term_name: str, arguments: Arguments) -> TermCall:
    """Return the call with its attribute or decay as a positional argument, as is usual in R."""
    keywords = dict(arguments)
    positional = tuple(keywords.pop(name) for name in ("attr", "decay") if name in arguments)
    return TermCall(term_name, positional, keywords)


def _is_mixed(selection: Any) -> bool:
    return len({isinstance(item, str) for item in _to_list(selection)}) > 1


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
