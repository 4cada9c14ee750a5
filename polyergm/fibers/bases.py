"""Markov and Graver bases of a model's design matrix, computed by the program 4ti2."""

import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from polyergm.data.design import Design
from polyergm.errors import ConvergenceError, InputError, LimitError, MissingExtra
from polyergm.models.base import Model
from polyergm.models.design import ModelDesign, design_matrix
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_count, format_label
from polyergm.utils.html import HTMLReprMixin

MAX_COLUMNS = 200
_MAX_TIMEOUT_SECONDS = 10**6
_MAX_SUMMARY_MOVES = 20
_MAX_STDERR_WIDTH = 300
# 4ti2's default integers overflow silently. Each program has its own name for arbitrary precision.
_PRECISION_OPTIONS = {"Markov": "arb", "Graver": "gmp"}
_STATE_SYMBOLS = {"forward": "→", "backward": "←", "mutual": "↔", "null": "·"}


@dataclass(frozen=True, repr=False)
class Move:
    """An integer change in the ties or cells that leaves the sufficient statistic unchanged.

    The negative of a move is also a move, and a `Basis` lists only one of the two.

    Attributes
    ----------
    vector : tuple of int
        The change in each column of the design, in the order of `Basis.columns`.
    add, remove : dict
        The columns whose counts increase and decrease, each with the size of its change. A directed
        dyad has a column for each of its four states.
    simple : bool
        Whether the move applies to some simple network, because it changes no dyad or cell twice.

    Examples
    --------
    >>> import polyergm as pe
    >>> (move,) = pe.graver_basis(pe.Bipartite(), (2, 2))
    >>> move.vector
    (1, -1, -1, 1)
    >>> print(move)
    replace 0-1, 1-0 with 0-0, 1-1
    """

    vector: tuple[int, ...]
    add: dict[Hashable, int]
    remove: dict[Hashable, int]
    simple: bool
    _column_names: tuple[str, ...]

    def _get_named_counts(self, sign: int) -> list[tuple[str, int]]:
        """Return the names and the sizes of the entries of `vector` that have this sign."""
        entries = zip(self._column_names, self.vector, strict=True)
        return [(name, sign * value) for name, value in entries if sign * value > 0]

    def _format_monomial(self, sign: int) -> str:
        factors = [
            f"x[{name}]^{count}" if count > 1 else f"x[{name}]"
            for name, count in self._get_named_counts(sign)
        ]
        return "*".join(factors) or "1"

    def _format_columns(self, sign: int) -> str:
        items = [
            f"{name} (×{count})" if count > 1 else name
            for name, count in self._get_named_counts(sign)
        ]
        return ", ".join(items) or "nothing"

    @property
    def binomial(self) -> str:
        """The move as a binomial of the toric ideal: the added monomial minus the removed one."""
        return f"{self._format_monomial(1)} - {self._format_monomial(-1)}"

    def __str__(self) -> str:
        return f"replace {self._format_columns(-1)} with {self._format_columns(1)}"

    def __repr__(self) -> str:
        return f"<Move: {self}>"


@dataclass(frozen=True, repr=False)
class Basis(HTMLReprMixin, Sequence[Move]):
    """A sequence of moves, as returned by `markov_basis` and `graver_basis`.

    Attributes
    ----------
    kind : {"Markov", "Graver"}
        The kind of basis.
    columns : tuple
        The labels of the design's columns, which index each move's `vector`.
    moves : tuple of Move
        The moves, in ascending order of their L1 norm.

    Examples
    --------
    >>> import polyergm as pe
    >>> basis = pe.graver_basis(pe.Beta(), 4)
    >>> basis
    <Basis: Graver, 3 moves>
    >>> basis.columns[:3]
    ((0, 1), (0, 2), (0, 3))
    """

    kind: str
    columns: tuple[Hashable, ...]
    moves: tuple[Move, ...]

    def __getitem__(self, index: Any) -> Any:
        return self.moves[index]

    def __len__(self) -> int:
        return len(self.moves)

    def simple(self) -> Basis:
        """Select the moves that apply to some simple network.

        Those of a Graver basis connect the simple networks in every fiber. Those of a Markov basis
        need not.

        Returns
        -------
        Basis
            The moves whose `simple` is true.

        Examples
        --------
        >>> import polyergm as pe
        >>> basis = pe.graver_basis(pe.LogLinear([[1, 2, 3]]))
        >>> len(basis), len(basis.simple())
        (5, 1)
        """
        return replace(self, moves=tuple(move for move in self.moves if move.simple))

    def summary(self) -> str:
        """Describe the basis.

        Returns
        -------
        str
            The number of moves, and a line for each of the first 20.

        Examples
        --------
        >>> import polyergm as pe
        >>> print(pe.graver_basis(pe.Bipartite(), (2, 2)).summary())
        Graver basis: 1 move.
          replace 0-1, 1-0 with 0-0, 1-1
        """
        lines = [f"{self.kind} basis: {format_count(len(self), 'move')}."]
        lines += map(str, self.moves[:_MAX_SUMMARY_MOVES])
        if len(self) > _MAX_SUMMARY_MOVES:
            lines.append("...")
        return "\n  ".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Convert the basis to JSON-serializable values.

        Returns
        -------
        dict
            "kind", "columns" as strings, and "moves", each with "vector", "binomial" and "simple".

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.graver_basis(pe.Bipartite(), (2, 2)).to_dict()["moves"][0]["vector"]
        [1, -1, -1, 1]
        """
        moves = [
            {"vector": list(move.vector), "binomial": move.binomial, "simple": move.simple}
            for move in self
        ]
        return {"kind": self.kind, "columns": list(map(str, self.columns)), "moves": moves}

    def __repr__(self) -> str:
        return f"<Basis: {self.kind}, {format_count(len(self), 'move')}>"


def markov_basis(
    model: Model | str,
    nodes: Any = None,
    *,
    simple: bool = False,
    seconds: float = 60,
    **options: Any,
) -> Basis:
    """Compute a minimal Markov basis: a set of moves that connects every fiber of the model [1]_.

    A path between two simple networks may pass through counts above 1. This function runs the
    program 4ti2, which must be installed.

    Parameters
    ----------
    model : Model or str
        A model with independent ties or cells, and an integer design of up to 200 columns.
    nodes : int, pair of int, sequence or network, optional
        The number of nodes, the numbers of rows and columns, the labels, or a network. A log-linear
        model needs none.
    simple : bool, default False
        Whether to return only the moves that apply to some simple network. They need not connect
        the simple networks of a fiber.
    seconds : float, default 60
        The timeout of 4ti2.
    **options
        `attributes` and `directed`, as in `design_matrix`.

    Returns
    -------
    Basis
        The moves, each with one of its two signs.

    Raises
    ------
    MissingExtra
        If 4ti2 is not installed.
    LimitError
        If the design is too large, or 4ti2 times out.

    References
    ----------
    .. [1] P. Diaconis and B. Sturmfels, "Algebraic algorithms for sampling from conditional
       distributions", Annals of Statistics 26(1), 363-397, 1998.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.markov_basis(pe.Beta(), 5)
    <Basis: Markov, 10 moves>
    """
    basis = _compute_basis("Markov", model, nodes, seconds, options)
    return basis.simple() if simple else basis


def graver_basis(
    model: Model | str,
    nodes: Any = None,
    *,
    simple: bool = False,
    seconds: float = 60,
    **options: Any,
) -> Basis:
    """Compute the Graver basis: the moves that are not a sign-compatible sum of two others [1]_.

    It connects every fiber under any bounds on the counts, so its simple moves connect the simple
    networks. This function runs the program 4ti2, which must be installed.

    Parameters
    ----------
    model : Model or str
        A model with independent ties or cells, and an integer design of up to 200 columns.
    nodes : int, pair of int, sequence or network, optional
        The number of nodes, the numbers of rows and columns, the labels, or a network. A log-linear
        model needs none.
    simple : bool, default False
        Whether to return only the moves that apply to some simple network.
    seconds : float, default 60
        The timeout of 4ti2.
    **options
        `attributes` and `directed`, as in `design_matrix`.

    Returns
    -------
    Basis
        The moves, each with one of its two signs.

    Raises
    ------
    MissingExtra
        If 4ti2 is not installed.
    LimitError
        If the design is too large, or 4ti2 times out.

    References
    ----------
    .. [1] J. E. Graver, "On the foundations of linear and integer linear programming I",
       Mathematical Programming 9, 207-226, 1975.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.graver_basis(pe.Bipartite(), (2, 2))[0].binomial
    'x[0-0]*x[1-1] - x[0-1]*x[1-0]'
    """
    basis = _compute_basis("Graver", model, nodes, seconds, options)
    return basis.simple() if simple else basis


def _compute_basis(
    kind: str, model: Model | str, nodes: Any, seconds: float, options: dict[str, Any]
) -> Basis:
    if not (isinstance(seconds, int | float) and 0 < seconds <= _MAX_TIMEOUT_SECONDS):
        raise InputError(
            f"seconds must be a number above 0 and at most {_MAX_TIMEOUT_SECONDS:,}, "
            f"got {format_label(repr(seconds))}."
        )
    options.pop("normalizers", None)
    design = design_matrix(model, nodes, **options)
    is_directed = isinstance(design, ModelDesign) and design.bound_model.kind == "directed"
    if is_directed:
        # A move must also leave each dyad in exactly one of its states.
        design = design_matrix(model, nodes, normalizers=True, **options)
    vectors = _compute_move_vectors(kind, _convert_to_integer_matrix(design), seconds)
    vectors.sort(key=lambda vector: sum(map(abs, vector)))
    columns = tuple(design.columns)
    names = tuple(_format_column(column, is_directed) for column in columns)
    moves = tuple(_build_move(vector, columns, names, is_directed) for vector in vectors)
    return Basis(kind, columns, moves)


def _convert_to_integer_matrix(design: Design) -> Array:
    """Return the design as a dense array, or raise unless it is small and has integer entries."""
    if design.shape[1] > MAX_COLUMNS:
        raise LimitError(
            f"The design has {design.shape[1]:,} columns, and the limit is {MAX_COLUMNS}."
        )
    matrix = design.toarray()
    if (matrix % 1).any():
        raise InputError("A basis needs a design of whole numbers.")
    if np.abs(matrix).max(initial=0) >= 2**53:
        raise LimitError("A basis needs a design whose entries are below 2^53.")
    return matrix


def _compute_move_vectors(kind: str, matrix: Array, seconds: float) -> list[list[int]]:
    """Return each move once, up to its sign.

    A zero column is a move by itself. It is not passed to 4ti2, which would add a redundant move.
    """
    is_nonzero = matrix.any(axis=0)
    vectors = np.eye(len(is_nonzero), dtype=int)[~is_nonzero].tolist()
    if is_nonzero.any() and np.linalg.matrix_rank(matrix) < is_nonzero.sum():
        for entries in _run_4ti2(kind, matrix[:, is_nonzero], seconds):
            vector = np.zeros(len(is_nonzero), object)
            vector[is_nonzero] = entries
            vectors.append(vector.tolist())
    vectors_by_key = {
        max(tuple(vector), tuple(-value for value in vector)): vector for vector in vectors
    }
    return list(vectors_by_key.values())


def _run_4ti2(kind: str, matrix: Array, seconds: float) -> list[list[int]]:
    """Return the vectors that 4ti2's program for this `kind` of basis writes for `matrix`."""
    command = kind.lower()
    program = shutil.which(f"4ti2-{command}") or shutil.which(command)
    if program is None:
        raise MissingExtra("This needs the program 4ti2. On Debian: apt-get install 4ti2")
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_path = Path(temporary_directory, "design.mat")
        output_path = input_path.with_suffix(f".{command[:3]}")
        np.savetxt(input_path, matrix, "%d", header="{} {}".format(*matrix.shape), comments="")
        try:
            process = subprocess.run(
                [program, "-q", "-p", _PRECISION_OPTIONS[kind], input_path.stem],
                cwd=temporary_directory,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise LimitError(
                f"4ti2 has not finished in {seconds:g} seconds. Raise seconds=."
            ) from None
        if process.returncode or not output_path.exists():
            message = format_label(process.stderr.decode(), _MAX_STDERR_WIDTH)
            raise ConvergenceError(f"4ti2 has failed: {message}")
        rows = output_path.read_text().splitlines()[1:]  # The first line is the shape.
        return [list(map(int, row.split())) for row in rows if row.strip()]


def _format_column(column: Any, is_directed: bool) -> str:
    if is_directed:
        *dyad, state = column
        return _STATE_SYMBOLS[state].join(map(format_label, dyad))
    if isinstance(column, tuple):
        return "-".join(map(format_label, column))
    return format_label(column)


def _build_move(
    vector: list[int], columns: Sequence[Any], names: tuple[str, ...], is_directed: bool
) -> Move:
    entries = list(zip(columns, vector, strict=True))
    changes_by_unit = Counter[Any]()
    for column, value in entries:
        changes_by_unit[column[:2] if is_directed else column] += abs(value)
    # A directed dyad that changes its state once changes two columns.
    max_simple_change = 2 if is_directed else 1
    return Move(
        vector=tuple(vector),
        add={column: value for column, value in entries if value > 0},
        remove={column: -value for column, value in entries if value < 0},
        simple=max(changes_by_unit.values()) <= max_simple_change,
        _column_names=names,
    )
