"""The table of file formats: how each is recognized, and the function that reads it.

The modules in `polyergm.io.formats` are imported only when a file needs them, which keeps the
start-up time of the command low.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from polyergm.data.network import Network
from polyergm.data.raw_edges import RawEdges, RawHyperedges
from polyergm.errors import InputError
from polyergm.io.cell_values import parse_cell_values
from polyergm.io.formats.json_files import parse_json
from polyergm.io.formats.table_text import (
    PARQUET_SUFFIXES,
    R_SUFFIXES,
    WORKBOOK_SUFFIXES,
    get_file_suffix,
    read_table_text,
    to_delimited_text,
)
from polyergm.io.objects.hypergraphs import read_hyperedge_text
from polyergm.io.options import ReadOptions
from polyergm.io.streams import get_source_name
from polyergm.io.text.edge_files import read_network_text
from polyergm.io.workbooks import select_worksheet

# Signatures are searched for in this many leading characters.
_SIGNATURE_SEARCH_LENGTH = 1 << 16
# ".hyper" marks a list of hyperedges if it is in this many trailing characters of a file name.
_SUFFIX_SEARCH_LENGTH = 15
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[-\d\[\]])')
# A list of hyperedges with one bracketed set on each line starts as JSON does.
_ONE_SET_PER_LINE = re.compile(r"\s*[\[{][^\[\]{}:\n]*[\]}],?\s+\S")

# Formats that have no reader, and would otherwise be misread as edge lists.
_UNSUPPORTED_SUFFIXES = {".sif": "SIF", ".tgf": "TGF"}
_UNSUPPORTED_SIGNATURES = {
    "XML other than GraphML and GEXF": r"\A\s*<(\?xml|!doctype|!--|html|[\w:]+\s+xmlns)",
    "DOT": r"\A\s*(strict\s+)?(di)?graph\b.*\{",
    "GDF": r"\A\s*nodedef>",
    "VNA": r"^\*(node|tie) (data|properties)\b",
    "DIMACS": r"^p (edge|col|sp|max) \d+ \d+",
}


@dataclass(frozen=True)
class InputFile:
    """A path or a stream, whose text is read once, on first use."""

    source: Any

    @property
    def name(self) -> str:
        return get_source_name(self.source)

    @cached_property
    def text(self) -> str:
        return read_table_text(self.source)


@dataclass(frozen=True)
class ParsedObject:
    """A Python object from JSON or from a table of counts, which the object readers then take."""

    value: Any


type FileContent = RawEdges | RawHyperedges | Network | ParsedObject | tuple[RawEdges, ...]


@dataclass(frozen=True)
class FileFormat:
    """A file format, with its reader and the marks by which it is recognized."""

    read_file: Callable[[InputFile, ReadOptions], FileContent]
    # A regular expression that matches near the start of the text, ignoring case.
    signature: str | None = None
    # These select a binary format. They select a text format when no signature matches, so that
    # a malformed file gets the error message of its format's reader.
    suffixes: frozenset[str] = frozenset()
    is_binary: bool = False


def _read_json(file: InputFile, read_options: ReadOptions) -> FileContent:
    value = parse_json(file.text, file.source)
    if not isinstance(value, dict | list):
        raise InputError(
            f'{file.name} must hold a statistic, such as {{"degree": [1, 2, 2, 1]}}, '
            f"got a value of type {type(value).__name__}."
        )
    return ParsedObject(value)


def _read_matrix_market(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import market

    return market.read_graph(file.text, read_options)


def _read_pajek(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import pajek

    return pajek.read_graph(file.text, read_options)


def _read_graphml(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import graphml

    return graphml.read_graph(file.text, read_options)


def _read_gexf(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import gexf

    return gexf.read_graph(file.text, read_options)


def _read_gml(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import gml

    return gml.read_graph(file.text, read_options)


def _read_ucinet(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import ucinet

    return ucinet.read_graph(file.text, read_options)


def _read_statnet(file: InputFile, read_options: ReadOptions) -> FileContent:
    from polyergm.io.formats import statnet

    return statnet.read_networks(file.source, read_options)


def _read_delimited(file: InputFile, read_options: ReadOptions) -> FileContent:
    if _get_text_suffix(file.source) == ".adjlist" and read_options.layout is None:
        raise InputError(
            f"{file.name} is named as an adjacency list. Give layout='adjacency_list'."
        )
    return _parse_table(file.text, file.source, read_options, is_delimited=True)


def _read_parquet(file: InputFile, read_options: ReadOptions) -> FileContent:
    return parse_parquet_text(file.text, file.source, read_options)


def parse_parquet_text(text: str, source: Any, read_options: ReadOptions) -> FileContent:
    """Parse a Parquet table that was converted to delimited text, with its names as the header."""
    content = _parse_table(text, source, replace(read_options, header=True), is_delimited=False)
    return _prefix_form(content, "Parquet")


def _read_excel(file: InputFile, read_options: ReadOptions) -> FileContent:
    selection = select_worksheet(file.source, read_options)
    text = to_delimited_text(selection.rows, file.source)
    content = _parse_table(text, file.source, selection.read_options, is_delimited=False)
    if isinstance(content, RawHyperedges):
        content = content.align_to_node_list(selection.read_options.node_list)
    if isinstance(content, RawEdges | RawHyperedges) and selection.relation:
        content = replace(content, relation=selection.relation)
    return _prefix_form(content, selection.description)


# Signatures are tried in this order. Text that matches no other format is "delimited".
FILE_FORMATS: Mapping[str, FileFormat] = {
    "excel": FileFormat(_read_excel, suffixes=frozenset(WORKBOOK_SUFFIXES), is_binary=True),
    "parquet": FileFormat(_read_parquet, suffixes=frozenset(PARQUET_SUFFIXES), is_binary=True),
    "statnet": FileFormat(_read_statnet, suffixes=frozenset(R_SUFFIXES), is_binary=True),
    # Recognized by `_is_json`, before any signature is tried.
    "json": FileFormat(_read_json),
    "matrix_market": FileFormat(_read_matrix_market, r"\A\s*%+MatrixMarket", frozenset({".mtx"})),
    "pajek": FileFormat(_read_pajek, r"^[ \t]*\*[ \t]*(vertices|network)\b"),
    "graphml": FileFormat(_read_graphml, r"\A\s*<(?s:.*)(?<=<)graphml\b", frozenset({".graphml"})),
    "gexf": FileFormat(_read_gexf, r"\A\s*<(?s:.*)(?<=<)gexf\b", frozenset({".gexf"})),
    "gml": FileFormat(
        _read_gml,
        r'^[ \t]*+([a-z]\w*+[ \t]++("[^"\n]*+"|[-+.\w]++)[ \t]*+)*graph\s*\[',
        frozenset({".gml"}),
    ),
    "ucinet": FileFormat(_read_ucinet, r"\A\s*dl[\s,:]+(n[rcm]?[\s=]+\d|format\b|(row )?labels\b)"),
    "delimited": FileFormat(_read_delimited),
}


def parse_file(file: InputFile, read_options: ReadOptions) -> FileContent:
    """Detect the format of `file`, and read it with that format's reader."""
    suffix = get_file_suffix(file.source)
    for file_format in FILE_FORMATS.values():
        if file_format.is_binary and suffix in file_format.suffixes:
            return file_format.read_file(file, read_options)
    return parse_text_file(file, read_options)


def parse_text_file(file: InputFile, read_options: ReadOptions) -> FileContent:
    """Read `file.text` in the text format that it has."""
    name = detect_text_format(file.text, file.source, use_suffix=read_options.layout is None)
    if name not in FILE_FORMATS:
        raise InputError(
            f"{file.name} is in a format that is not read: {name}. Export it as GraphML, or "
            "load it with a library that reads it, and pass the graph."
        )
    return FILE_FORMATS[name].read_file(file, read_options)


def detect_text_format(text: str, source: Any, use_suffix: bool = True) -> str:
    """Return a key of FILE_FORMATS, or the name of a known format that has no reader."""
    if _is_json(text, source):
        return "json"
    prefix = text[:_SIGNATURE_SEARCH_LENGTH]
    for name, file_format in FILE_FORMATS.items():
        if file_format.signature and _has_signature(prefix, file_format.signature):
            return name
    suffix = _get_text_suffix(source)
    for name, file_format in FILE_FORMATS.items():
        if use_suffix and not file_format.is_binary and suffix in file_format.suffixes:
            return name
    if suffix in _UNSUPPORTED_SUFFIXES:
        return _UNSUPPORTED_SUFFIXES[suffix]
    for name, signature in _UNSUPPORTED_SIGNATURES.items():
        if _has_signature(prefix, signature):
            return name
    return "delimited"


def is_delimited_text(text: str, source: Any) -> bool:
    return detect_text_format(text, source) == "delimited"


def expects_hyperedges(source: Any, read_options: ReadOptions) -> bool:
    """Return whether the options or the file name declare a list of hyperedges."""
    name_ending = Path(get_source_name(source)).name.lower()[-_SUFFIX_SEARCH_LENGTH:]
    return read_options.model_kind == "hypergraph" or ".hyper" in name_ending


def _has_signature(prefix: str, signature: str) -> bool:
    return re.search(signature, prefix, re.IGNORECASE | re.MULTILINE) is not None


def _get_text_suffix(source: Any) -> str:
    """Return the lowercase suffix of a file's name, ignoring ".gz"."""
    return Path(get_source_name(source).lower().removesuffix(".gz")).suffix


def _is_json(text: str, source: Any) -> bool:
    if ".json" in map(str.lower, Path(get_source_name(source)).suffixes[-2:]):
        return True
    return bool(_JSON_START.match(text) and not _ONE_SET_PER_LINE.match(text))


def _parse_table(
    text: str, source: Any, read_options: ReadOptions, is_delimited: bool
) -> FileContent:
    """Parse rows of text as cell counts, hyperedges or ties, as `read_options` declares.

    `is_delimited` is False for text that was converted from a binary format.
    """
    if read_options.expects_cells:
        return ParsedObject({"counts": parse_cell_values(text, get_source_name(source))})
    if expects_hyperedges(source, read_options):
        return read_hyperedge_text(text, read_options)
    return read_network_text(text, read_options, is_delimited)


def _prefix_form(content: FileContent, container: str) -> FileContent:
    """Return `content` with the name of its binary container at the start of `form`."""
    if isinstance(content, RawEdges | RawHyperedges):
        return replace(content, form=f"{container}, {content.form}")
    return content
