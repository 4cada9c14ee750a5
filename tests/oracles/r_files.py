"""A writer of R's serialization format, for files that tests must create without R."""

import gzip
import struct

HEADER = b"X\n" + struct.pack(">3i", 2, 0x40000, 0x20300)
NULL = struct.pack(">i", 254)
_HAS_ATTRIBUTES = 1 << 9
_TAGGED_PAIR = 2 | 1 << 10


def pack_integers(*values):
    return struct.pack(f">{len(values)}i", *values)


def serialize_string(text):
    return pack_integers(9, len(text)) + text.encode()


def serialize_strings(texts):
    return pack_integers(16, len(texts)) + b"".join(map(serialize_string, texts))


def serialize(value, class_name=None):
    """Serialize a scalar, a list, or a dict as a named list."""
    if isinstance(value, int):
        return pack_integers(10 if isinstance(value, bool) else 13, 1, value)
    if isinstance(value, str):
        return serialize_strings([value])
    if isinstance(value, list):
        return pack_integers(19, len(value)) + b"".join(map(serialize, value))
    attributes = {"names": list(value)} | ({"class": [class_name]} if class_name else {})
    parts = [pack_integers(19 | _HAS_ATTRIBUTES, len(value)), *map(serialize, value.values())]
    for name, texts in attributes.items():
        parts += pack_integers(_TAGGED_PAIR, 1), serialize_string(name), serialize_strings(texts)
    return b"".join(parts) + NULL


def write_network(path, vertices, edges, **properties):
    network = {"mel": edges, "gal": {"n": len(vertices), **properties}, "val": vertices}
    path.write_bytes(gzip.compress(HEADER + serialize(network, "network")))
