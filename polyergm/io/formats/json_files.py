"""JSON parsing that limits the nesting depth and refuses duplicate keys."""

import json
from collections import Counter
from typing import Any

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.io.streams import MAX_NESTING_DEPTH, get_source_name
from polyergm.utils.formatting import format_list

# As int8, an opening bracket becomes 1 and a closing bracket -1.
_DEPTH_INCREMENTS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NON_BRACKET_BYTES = bytes(set(range(256)) - set(b"[{]}"))


def parse_json(text: str, source: Any) -> Any:
    """Return the value of the JSON `text`. `source` is for messages."""
    if _exceeds_max_depth(text):
        raise LimitError(
            f"{get_source_name(source)} nests its JSON past the limit of {MAX_NESTING_DEPTH} "
            "levels."
        )
    try:
        return json.loads(text, object_pairs_hook=_build_object)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{get_source_name(source)} is not valid JSON: {error}.") from None


def _exceeds_max_depth(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_NESTING_DEPTH:
        return False
    without_escapes = text.replace("\\\\", "").replace('\\"', "")
    without_strings = "".join(without_escapes.split('"')[::2]).encode(errors="replace")
    increments = without_strings.translate(_DEPTH_INCREMENTS, _NON_BRACKET_BYTES)
    depths = np.frombuffer(increments, np.int8).cumsum(dtype=np.int32)
    return bool(depths.max(initial=0) > MAX_NESTING_DEPTH)


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key_counts = Counter(key for key, _ in pairs)
        duplicate_keys = [key for key, count in key_counts.items() if count > 1]
        raise InputError(f"The JSON file has the key {format_list(duplicate_keys)} more than once.")
    return mapping
