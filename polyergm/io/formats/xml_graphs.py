"""Safe XML parsing and typed attribute values, for the GraphML and GEXF readers."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from polyergm.data.labels import is_missing_marker
from polyergm.errors import InputError
from polyergm.utils.formatting import format_label

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "boolean": lambda text: BOOLEANS[text.strip().lower()],
    **dict.fromkeys(["int", "integer", "long", "short", "byte", "biginteger"], int),
    **dict.fromkeys(["float", "double", "bigdecimal"], float),
}


@dataclass(frozen=True)
class AttributeDeclaration:
    """A GraphML <key> or a GEXF <attribute>."""

    name: str
    type: str
    default: str | None = None

    def parse_value(self, text: str) -> Any:
        """Return `text` as the declared type. A missing number or boolean is NaN."""
        if (convert := _CONVERTERS.get(self.type)) is None:
            return text
        try:
            return convert(text)
        except ValueError, KeyError:
            if not text.strip() or is_missing_marker(text):
                return float("nan")
            raise InputError(
                f"The attribute {format_label(repr(self.name))} is declared as {self.type}, and "
                f"has the value {format_label(repr(text))}."
            ) from None


type AttributeDeclarations = Mapping[str | None, AttributeDeclaration]


def parse_xml(text: str, format_name: str) -> Element:
    """Return the root element, with the namespace removed from every tag."""
    if re.search("<!(ENTITY|ATTLIST)", text):
        raise InputError(
            f"The {format_name} file declares XML entities or default attributes, which are not "
            "expanded. Remove its DOCTYPE."
        )
    # After an external DOCTYPE, which is never fetched, expat would drop undefined entities.
    text = re.sub(r"<!DOCTYPE[^<>\[]*+>", "", text.lstrip(), count=1)
    try:
        root = ElementTree.fromstring(text)
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"The file is not valid {format_name}: {format_label(error, 200)}."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != format_name.lower():
        raise InputError(
            f"The file is not {format_name}: its root element is <{format_label(root.tag)}>."
        )
    return root


def validate_children(element: Element, allowed_tags: Collection[str], format_name: str) -> None:
    for child in element:
        if child.tag not in allowed_tags:
            raise InputError(
                f"The {format_name} file has <{format_label(child.tag)}> inside "
                f"<{element.tag}>, which is not supported. Export a static, ungrouped graph of "
                "nodes and edges."
            )


def parse_defaults(declarations: AttributeDeclarations) -> dict[str, Any]:
    return {
        declaration.name: declaration.parse_value(declaration.default)
        for declaration in declarations.values()
        if declaration.default is not None
    }


def store_value(
    record: dict[str, Any],
    declarations: AttributeDeclarations,
    key: str | None,
    text: str,
) -> None:
    """Add the attribute with the id `key` to the `record` of one node or edge."""
    if (declaration := declarations.get(key)) is None:
        raise InputError(
            f"The file has a value for the undeclared attribute {format_label(repr(key))}."
        )
    value = declaration.parse_value(text)
    previous = record.setdefault(declaration.name, value)
    if previous is not value and previous != value:  # The identity test is for NaN.
        raise InputError(
            f"A node or an edge has two values for the attribute "
            f"{format_label(repr(declaration.name))}: {format_label(previous)} and "
            f"{format_label(value)}."
        )
