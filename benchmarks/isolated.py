"""One measurement in a forked child, so that a hang or a crash costs only that case. For Linux."""

import ctypes
import gc
import multiprocessing
import re
import resource
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import polyergm as pe

MEMORY_CAP = 4 << 30
_MAX_REPEATED_SECONDS = 0.03
_COMMAND = """import atexit, pathlib, sys
atexit.register(lambda: sys.stderr.write(pathlib.Path("/proc/self/status").read_text()))
from polyergm.cli.main import main
sys.exit(main())"""


@dataclass
class Measurement:
    """`outcome` is ok, refused, stopped or crashed. `spent` includes the preparation."""

    outcome: str
    remark: str = ""
    seconds: float = 0
    megabytes: float = 0
    spent: float = 0


def _get_cpu_seconds():
    """Under a CPU limit, `time.process_time` moves only in ticks."""
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


def _get_peak_megabytes(status=None):
    status = status or Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1e3


def run_command(*arguments):
    """Run `polyergm`, and give its own peak memory. The kernel's figure would include ours."""
    process = subprocess.run(
        [sys.executable, "-c", _COMMAND, *map(str, arguments)], capture_output=True, text=True
    )
    if process.returncode < 0:
        signal.raise_signal(-process.returncode)
    if process.returncode:
        error = RuntimeError if "Traceback" in process.stderr else pe.PolyergmError
        raise error(process.stderr.partition("Name:\t")[0].strip().splitlines()[-1])
    return Measurement("ok", megabytes=_get_peak_megabytes(process.stderr))


def _measure_once(prepare):
    preparation_start, work = _get_cpu_seconds(), prepare()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    baseline, start = _get_peak_megabytes(), _get_cpu_seconds()
    result = work()
    end = _get_cpu_seconds()
    megabytes = (
        result.megabytes if isinstance(result, Measurement) else _get_peak_megabytes() - baseline
    )
    remark = result if isinstance(result, str) else ""
    return Measurement("ok", remark, end - start, megabytes, end - preparation_start)


def _run_child(prepare, limit, pipe):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 1))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    try:
        measurement = _measure_once(prepare)
        if measurement.spent < _MAX_REPEATED_SECONDS:
            again = _measure_once(prepare)
            measurement.seconds, measurement.spent = (
                min(measurement.seconds, again.seconds),
                again.spent,
            )
    except pe.PolyergmError as error:
        measurement = Measurement(
            "refused", f"{type(error).__name__}: {error}", spent=_get_cpu_seconds()
        )
    except Exception as error:
        measurement = Measurement(
            "crashed", f"{type(error).__name__}: {error}", spent=_get_cpu_seconds()
        )
    pipe.send(measurement)


def measure_in_child(prepare, limit):
    """`prepare()` gives the work, which may give a remark. The two have `limit` CPU seconds."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    child = context.Process(target=_run_child, args=(prepare, limit, sender))
    gc.freeze()  # Or the child would copy our whole heap to collect it.
    child.start()
    sender.close()
    stopped = Measurement("stopped", f"over {limit} s", spent=limit)
    try:
        return receiver.recv() if receiver.poll(20 * limit) else stopped
    except EOFError:
        child.join()
        if child.exitcode == -signal.SIGXCPU:
            return stopped
        return Measurement("crashed", f"exit status {child.exitcode}")
    finally:
        child.kill()
        child.join()
