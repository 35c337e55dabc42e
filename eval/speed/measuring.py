"""Measuring time and memory. Each implementation runs in a new process, so it inherits no memory or warm caches."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch

# The largest relative error between two implementations that rounding can explain.
_MAX_RELATIVE_ERROR = 0.05
# A child's `ru_maxrss` includes its parent's memory at the fork, so each command is started by this small process.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])
"""


class Measurement(NamedTuple):
    run_seconds: list[float]
    peak_mb: float
    # `peak_mb` minus the memory in use before the first run.
    working_mb: float | None = None
    # The return value of the last run.
    result: Any = None

    @property
    def seconds(self) -> float:
        return median(self.run_seconds)

    def to_json(self) -> dict[str, Any]:
        entry = {
            "seconds": round_significant(self.seconds),
            "runs": list(map(round_significant, self.run_seconds)),
            "peak_mb": round(self.peak_mb),
        }
        return entry if self.working_mb is None else entry | {"working_mb": round(self.working_mb)}


class ResultWithOverhead(NamedTuple):
    """A workload's result, with the time spent in benchmark code, which `measure_workload` subtracts."""

    result: Any
    overhead_seconds: float


def measure_workload(
    prepare: Callable[..., Callable[[], Any]], *arguments: Any, run_count: int = 3, warmup_count: int = 1
) -> Measurement:
    """Measure the workload that `prepare(*arguments)` returns. `prepare` is not timed, and must be picklable."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_measure_in_process, prepare, arguments, run_count, warmup_count).result()


def measure_command(command: Sequence[object], run_count: int = 3, **subprocess_options: Any) -> Measurement:
    """Measure a command, including its start-up. `result` is its standard output and standard error, merged."""
    arguments, samples = list(map(str, command)), []
    for _ in range(run_count):
        process = subprocess.run(
            [sys.executable, "-c", _LAUNCHER_SCRIPT, *arguments],
            capture_output=True,
            text=True,
            check=False,
            **subprocess_options,
        )
        if process.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed:\n{process.stderr[-3000:]}")
        samples.append(json.loads(process.stdout))
    run_seconds, peaks_mb = zip(*samples, strict=True)
    return Measurement(list(run_seconds), max(peaks_mb), result=process.stderr)


def compare_measurements(ours: Measurement, rival: Measurement, **extra_fields: Any) -> dict[str, Any]:
    """Return an entry of the results file. Its `ratio` is our speedup."""
    ratio = round_significant(rival.seconds / ours.seconds)
    return {"ratio": ratio, **extra_fields, "ours": ours.to_json(), "rival": rival.to_json()}


def compute_relative_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """Return the largest relative L2 error of corresponding values. Exit unless it is below `_MAX_RELATIVE_ERROR`."""
    pairs = [[torch.as_tensor(value).double() for value in pair] for pair in zip(actual, expected, strict=True)]
    # Unlike the built-in `max`, `Tensor.max` propagates NaN.
    error = torch.stack([(value - reference).norm() / reference.norm() for value, reference in pairs]).max().item()
    if not error < _MAX_RELATIVE_ERROR:
        raise SystemExit(f"The implementations' results differ by {error:.1%}, so their times are not comparable.")
    return round_significant(error)


def round_significant(value: float) -> float:
    """Round to three significant digits."""
    return float(f"{value:.3g}")


def read_clock() -> float:
    """Return `time.perf_counter()` once all queued CUDA kernels have finished."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def _measure_in_process(
    prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], run_count: int, warmup_count: int
) -> Measurement:
    workload, run_seconds = prepare(*arguments), []
    _reset_peak_memory()
    initial_mb = _read_peak_memory_mb()
    for _ in range(warmup_count + run_count):
        start = read_clock()
        result = workload()
        result, overhead_seconds = result if isinstance(result, ResultWithOverhead) else (result, 0)
        run_seconds.append(read_clock() - start - overhead_seconds)
    peak_mb = _read_peak_memory_mb()
    return Measurement(run_seconds[warmup_count:], peak_mb, peak_mb - initial_mb, result)


def _reset_peak_memory() -> None:
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    else:
        Path("/proc/self/clear_refs").write_text("5")


def _read_peak_memory_mb() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**20
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
