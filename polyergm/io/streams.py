"""Text input and output: files, gzip and streams, with size limits and atomic writes."""

import codecs
import gzip
import os
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from polyergm.errors import InputError, LimitError
from polyergm.io.pipes import read_cached
from polyergm.utils.formatting import format_label

MAX_CHARACTERS = 1 << 30
# A compressed file may expand to the larger of this size and this multiple of its own size.
MIN_DECOMPRESSION_LIMIT = 1 << 28
MAX_COMPRESSION_RATIO = 100
MAX_NESTING_DEPTH = 100
_CHUNK_LENGTH = 1 << 22
_MAX_BYTES_PER_CHARACTER = 4
_BYTE_ORDER_MARK = "\ufeff"

type FilePath = str | os.PathLike[str]

# A context variable, because a model reads the files of its options only when it is bound.
_encoding = ContextVar("encoding", default="utf-8")


def get_encoding() -> str:
    return _encoding.get()


@contextmanager
def use_encoding(encoding: str | None) -> Iterator[None]:
    """Decode every text file with `encoding` inside the block. None keeps the current one."""
    if encoding is None:
        encoding = get_encoding()
    try:
        # Unlike codecs.lookup, this also refuses codecs that are not text encodings.
        "".encode(encoding)
    except LookupError, TypeError, ValueError:
        raise InputError(
            f"encoding must name a text encoding, such as 'cp1252' or 'utf-16', got {encoding!r}."
        ) from None
    with _encoding.set(codecs.lookup(encoding).name.removesuffix("-sig")):
        yield


def is_file_source(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "readline")


def get_source_name(source: Any) -> str:
    """Return the name of a path or a stream, for a message."""
    if hasattr(source, "readline"):
        return str(getattr(source, "name", "the stream"))
    return "standard input" if str(source) == "-" else os.fsdecode(source)


def is_gzip(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def _describe_decoding_error(name: str) -> str:
    return (
        f"{name} is not {get_encoding().upper()} text. Name its encoding, such as 'cp1252' or "
        "'utf-16', with read(..., encoding=...), or --encoding at the command line."
    )


@contextmanager
def translate_read_errors(source: Any) -> Iterator[None]:
    """Convert the I/O, decoding and decompression errors inside the block to InputError."""
    name = get_source_name(source)
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        message = _describe_decoding_error(name)
        if name == "standard input":
            message += " Gzip, Excel and Parquet are read from a file."
        raise InputError(message) from None
    except FileNotFoundError:
        raise InputError(f"No such file: {name}") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from None


def open_text(path: FilePath) -> TextIO:
    """Open an uncompressed or gzipped file for reading, in the current encoding."""
    open_file = gzip.open if is_gzip(path) else open
    return open_file(path, "rt", encoding=get_encoding())


def read_text(source: Any) -> str:
    """Return all text of a file, of a stream, or of standard input if the path is "-"."""
    return read_cached(source, _read_uncached_text)


def read_text_prefix(path: FilePath, max_length: int) -> str:
    """Return the first `max_length` characters of a file."""
    with translate_read_errors(path), open_text(path) as file:
        return _join_chunks(_iter_chunks(file, max_length), path)


def _read_uncached_text(source: Any) -> str:
    with translate_read_errors(source):
        if hasattr(source, "readline"):
            text = _read_stream(source, source)
        elif str(source) == "-":
            text = _read_stream(sys.stdin, source)
        else:
            # This refuses an oversized file before any of it is held in memory.
            get_uncompressed_size(source)
            text = read_text_prefix(source, MAX_CHARACTERS + 1)
    check_text_size(source, len(text))
    return text


def _read_stream(stream: Any, source: Any) -> str:
    """Read a text or binary stream, with universal newlines."""
    if stream is None:
        raise InputError("Cannot read standard input: it is closed.")
    if stream is sys.stdin:
        # Its bytes are decoded with the current encoding, not with the locale's.
        stream = getattr(stream, "buffer", stream)
    chunks = _iter_chunks(stream, _MAX_BYTES_PER_CHARACTER * (MAX_CHARACTERS + 1))
    if not isinstance(stream.read(0), str):
        chunks = codecs.iterdecode(chunks, get_encoding())
    return _join_chunks(chunks, source).replace("\r\n", "\n").replace("\r", "\n")


def _iter_chunks(file: Any, max_length: int) -> Iterator[Any]:
    """Yield up to `max_length` items in chunks, since one read would allocate them all."""
    remaining_length = max_length
    while remaining_length > 0 and (chunk := file.read(min(remaining_length, _CHUNK_LENGTH))):
        remaining_length -= len(chunk)
        yield chunk


def _join_chunks(chunks: Iterator[str], source: Any) -> str:
    """Concatenate text within the size limit, in NFC and without byte order marks."""
    checked_chunks = []
    length = 0
    for chunk in chunks:
        length += len(chunk)
        check_text_size(source, length)
        if "\0" in chunk:
            raise InputError(
                f"{_describe_decoding_error(get_source_name(source))} It holds NUL bytes."
            )
        checked_chunks.append(chunk)
    # Concatenated files have a byte order mark at the start of each part.
    text = "".join(checked_chunks).removeprefix(_BYTE_ORDER_MARK)
    return unicodedata.normalize("NFC", text.replace(f"\n{_BYTE_ORDER_MARK}", "\n"))


def get_uncompressed_size(path: FilePath, limit: float = MAX_CHARACTERS) -> int:
    """Return a file's size in bytes after any decompression, or raise LimitError past `limit`.

    A compressed file is decompressed only as far as the limit, and its content is discarded.
    """
    size = Path(path).stat().st_size
    compressed_size = None
    if is_gzip(path) and Path(path).is_file():
        compressed_size = size
        with gzip.open(path) as file:
            size = file.seek(_compute_size_limit(compressed_size, limit) + 1)
    check_text_size(path, size, compressed_size, limit)
    return size


def _compute_size_limit(compressed_size: int | None, limit: float) -> Any:
    if compressed_size is None:
        return limit
    return min(limit, max(MIN_DECOMPRESSION_LIMIT, MAX_COMPRESSION_RATIO * compressed_size))


def check_text_size(
    source: Any, size: int, compressed_size: int | None = None, limit: float = MAX_CHARACTERS
) -> None:
    """Raise LimitError if `size` exceeds `limit`, or the limit for its `compressed_size`."""
    max_size = _compute_size_limit(compressed_size, limit)
    if size > max_size:
        qualifier = "" if max_size == limit else " for a compressed file of its size"
        raise LimitError(
            f"{get_source_name(source)} is past the limit of {max_size:,} characters{qualifier}."
        )


def check_writable(path: FilePath) -> None:
    """Raise InputError unless `path` is the path of an uncompressed file that can be written."""
    if not isinstance(path, str | os.PathLike) or str(path) == "-" or Path(path).suffix == ".gz":
        raise InputError(
            f"The output must be the path of a plain file, not gzipped, got {format_label(path)}."
        )
    target = Path(os.path.realpath(path))
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: it is not a file in a directory that exists.")
    if not os.access(target if _is_special_file(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: Permission denied.")


def _is_special_file(path: Path) -> bool:
    """Return whether `path` is a device or a pipe, which must be written in place."""
    return path.exists() and not path.is_file()


@contextmanager
def open_atomic(path: FilePath, overwrite: bool = True) -> Iterator[TextIO]:
    """Open a temporary file for writing, and move it to `path` if the block completes."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    is_atomic = not _is_special_file(target)
    write_path = target.with_name(f".polyergm-{os.urandom(8).hex()}") if is_atomic else target
    try:
        with write_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        if is_atomic and overwrite:
            if target.exists():
                write_path.chmod(target.stat().st_mode)
            write_path.replace(target)
        elif is_atomic:
            # Unlike a rename, a link fails if the target exists.
            target.hardlink_to(write_path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if is_atomic and write_path.exists():
            write_path.unlink()
