"""Running a command, and turning errors into an exit status."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from polyergm.cli.output import ExitStatus, discard_output, print_error
from polyergm.cli.parser import parse_arguments
from polyergm.errors import (
    ConvergenceError,
    ConvergenceWarning,
    DataNotice,
    NoInteriorPoint,
    PolyergmError,
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on `arguments`, by default the process's, and return its exit status."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    # All output is written in one call, so that a write error is distinct from any other OSError.
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            status = _run_command(sys.argv[1:] if arguments is None else arguments)
        return _write_output(output.getvalue()) or status
    except SystemExit as parser_exit:
        raise SystemExit(_write_output(output.getvalue()) or parser_exit.code) from None
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED


def _write_output(text: str) -> int:
    """Write `text` to standard output. Return 0, or the exit status for a failure."""
    if not text:
        return 0
    if sys.stdout is None:
        print_error("polyergm: Cannot write to standard output: it is closed.")
        return ExitStatus.BAD_INPUT
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        print(text, end="", flush=True)
    except OSError as error:
        discard_output(sys.stdout)
        if isinstance(error, BrokenPipeError):
            return ExitStatus.BROKEN_PIPE
        print_error(f"polyergm: Cannot write to standard output: {error.strerror}.")
        return ExitStatus.BAD_INPUT
    return 0


def _run_command(arguments: Sequence[str]) -> int:
    """Run the command, and convert the errors that it raises to messages and exit statuses."""
    options = parse_arguments(arguments)
    # Imported after parsing, so that --help and --version do not load NumPy.
    from polyergm.cli.inputs import check_output_paths
    from polyergm.cli.model_options import build_model
    from polyergm.io.pipes import cache_pipes
    from polyergm.io.streams import use_encoding

    try:
        with warnings.catch_warnings(), use_encoding(options.encoding), cache_pipes():
            # The result carries the same notes.
            warnings.simplefilter("ignore", DataNotice)
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = build_model(options)
            check_output_paths(options)
            status = options.run_command(options, model)
    except PolyergmError as error:
        print_error(f"polyergm: {error}")
        is_input_valid = isinstance(error, ConvergenceError | NoInteriorPoint)
        return ExitStatus.NO_ANSWER if is_input_valid else ExitStatus.BAD_INPUT
    except MemoryError:
        print_error("polyergm: There is not enough memory for this input.")
        return ExitStatus.NO_ANSWER
    return status
