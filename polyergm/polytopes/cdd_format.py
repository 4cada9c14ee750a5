"""The text formats of cddlib: .ine for inequalities, and .ext for vertices and rays."""

from collections.abc import Sequence
from typing import Any, Literal

from polyergm.io.streams import FilePath, open_atomic


def write_cdd(
    path: FilePath | None,
    representation: Literal["H", "V"],
    rows: Sequence[Sequence[Any]],
    coordinate_count: int,
    equation_count: int = 0,
) -> str:
    """Return `rows` in cddlib's format, and write the text to `path` unless that is None.

    In an H-representation, the row (b, -a) is a · x ≤ b, and the first `equation_count` rows are
    equations. In a V-representation, (1, x) is a vertex and (0, x) is a ray.
    """
    is_integer = all(value % 1 == 0 for row in rows for value in row)
    number_type = "integer" if is_integer else "rational"
    lines = [f"{representation}-representation"]
    if equation_count:
        row_numbers = " ".join(map(str, range(1, equation_count + 1)))
        lines.append(f"linearity {equation_count} {row_numbers}")
    lines += ["begin", f"{len(rows)} {coordinate_count + 1} {number_type}"]
    lines += [" ".join(map(str, row)) for row in rows]
    text = "\n".join(lines) + "\nend\n"
    if path is not None:
        with open_atomic(path) as file:
            file.write(text)
    return text
