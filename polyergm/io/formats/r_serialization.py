"""Parsing of R's .rds and .rda files with `rdata`, within limits on size and nesting."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType

# The public `parse_data` has no limits, so the parser classes are extended.
from rdata.parser._ascii import ParserASCII
from rdata.parser._parser import BYTECODE_SPECIAL_SET, Parser
from rdata.parser._xdr import ParserXDR

from polyergm.errors import InputError, LimitError
from polyergm.io.streams import FilePath, get_source_name, translate_read_errors

MAX_SERIALIZED_BYTES = 1 << 28
# A network has about 15 objects for each tie and each node.
MAX_OBJECT_COUNT = 5_000_000
_HEADER = re.compile(rb"(?P<workspace>RD[XA][23]\r?\n)?(?P<format>[XA])\r?\n")
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CHUNK_BYTES = 1 << 22
# The number of entries of a numeric vector that take the memory of one parsed object.
_ENTRIES_PER_OBJECT = 32
# rdata lacks the types of a package's environment, the base namespace and an unbound value, which
# a workspace with a fitted model has. Each is parsed as another type of the same layout.
_SUBSTITUTE_TYPES = {
    248: RObjectType.NAMESPACE,
    250: RObjectType.GLOBALENV,
    252: RObjectType.GLOBALENV,
}


class _BoundedParser(Parser):
    """A parser that counts objects, and checks each declared length before it is allocated."""

    def __init__(self, data: memoryview, source_name: str) -> None:
        constructors = {name: partial(self._expand_altrep, name) for name in DEFAULT_ALTREP_MAP}
        arguments: Any = (data,)
        super().__init__(*arguments, expand_altrep=True, altrep_constructor_dict=constructors)
        self._source_name = source_name
        self._byte_count = len(data)
        self._object_count = 0
        self._expects_type = False

    def _check_capacity(self, count: int) -> None:
        if self._object_count + count > MAX_OBJECT_COUNT:
            raise LimitError(
                f"{self._source_name} is past the limit of {MAX_OBJECT_COUNT:,} R objects. "
                "Export the ties with as.edgelist() and write.csv()."
            )

    def _parse_length(self) -> int:
        length = self.parse_int()
        if not 0 <= length <= self._byte_count:
            raise ValueError(f"a vector has the invalid length {length}")
        return length

    def _expand_altrep(self, name: bytes, state: RObject) -> Any:
        """Expand a compact vector, such as 1:n, whose size is not bounded by that of the file."""
        count = 0
        if name.startswith(b"compact"):
            count = abs(int(state.value[0])) // _ENTRIES_PER_OBJECT
        elif name == b"deferred_string":
            count = len(state.value[0].value)
        self._check_capacity(count)
        self._object_count += count
        return DEFAULT_ALTREP_MAP[name](state)

    def _parse_array(self, dtype: Any) -> Any:
        return self._parse_array_values(dtype, self._parse_length())

    def _parse_vector_value(self, reference_list: Any, bytecode_rep_list: Any = None) -> Any:
        length = self._parse_length()
        self._check_capacity(length)
        return [self.parse_R_object(reference_list, bytecode_rep_list) for _ in range(length)]

    def _parse_bytecode(self, reference_list: Any, bytecode_rep_list: Any = None) -> Any:
        if bytecode_rep_list is None:
            length = self._parse_length()
            self._check_capacity(length)
            self._object_count += length
            bytecode_rep_list = [None] * length
        return super()._parse_bytecode(reference_list, bytecode_rep_list)

    def parse_int(self) -> int:
        value = super().parse_int()
        expects_type, self._expects_type = self._expects_type, False
        if expects_type and value in _SUBSTITUTE_TYPES:
            return _SUBSTITUTE_TYPES[value].value
        return value

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        self._check_capacity(1)
        self._object_count += 1
        self._expects_type = info_int is None or RObjectType(info_int) not in BYTECODE_SPECIAL_SET
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


class _BoundedXDRParser(_BoundedParser, ParserXDR):
    """The parser of R's default binary format."""


class _BoundedASCIIParser(_BoundedParser, ParserASCII):
    """The parser of the format that R writes with ascii=TRUE."""


def parse_r_file(path: FilePath) -> tuple[RData, bool]:
    """Return the parsed file, and whether it is a workspace, which has named objects."""
    name = get_source_name(path)
    data = _read_decompressed_bytes(path)
    header = _HEADER.match(data)
    if header is None:
        raise InputError(f"{name} is not a file that R's saveRDS() or save() wrote.")
    parser_class = _BoundedXDRParser if header["format"] == b"X" else _BoundedASCIIParser
    parser = parser_class(memoryview(data)[header.end() :], name)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = parser.parse_all()
        parser.check_complete()
    except InputError, MemoryError:
        raise
    except RecursionError:
        raise LimitError(
            f"The objects in {name} are past the limit on nesting. Save the network alone, with "
            "saveRDS()."
        ) from None
    except Exception:  # rdata has no error class, and raises whatever malformed bytes cause.
        raise InputError(
            f"Cannot read {name}: it is corrupt, or has a type of R object that is not supported. "
            "Save the network alone, with saveRDS()."
        ) from None
    return parsed, header["workspace"] is not None


def _read_decompressed_bytes(path: FilePath) -> bytes:
    with translate_read_errors(path), Path(path).open("rb") as file:
        prefix = file.peek()
        open_stream = next(
            (opener for magic, opener in _DECOMPRESSORS.items() if prefix.startswith(magic)), None
        )
        if prefix.startswith(_ZSTD_MAGIC):
            raise ValueError("it is compressed with zstd. Save it with compress='gzip'")
        stream = file if open_stream is None else open_stream(file)
        buffer = io.BytesIO()
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                if buffer.tell() + len(chunk) > MAX_SERIALIZED_BYTES:
                    raise LimitError(
                        f"{get_source_name(path)} is past the limit of {MAX_SERIALIZED_BYTES:,} "
                        "bytes of R objects, after decompression."
                    )
                buffer.write(chunk)
        except lzma.LZMAError as error:
            raise ValueError(error) from None
        return buffer.getvalue()
