"""The time and memory of a command with its children, or of a call in a forked process."""

import math
import multiprocessing
import os
import platform
import resource
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_megabytes: float  # resident, summed over the process tree with shared pages counted once
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_megabytes:.0f} MB"


def in_turn(costs: Iterable[Cost]) -> Cost:
    seconds, peaks, cpu_seconds = zip(*map(astuple, costs), strict=True)
    return Cost(sum(seconds), max(peaks), sum(cpu_seconds))


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    most_seconds: float = math.inf,
) -> Cost:
    log = folder / "last-command.log"
    started, cpu_before, peak = time.perf_counter(), _children_cpu_seconds(), 0
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=folder,
            env={**os.environ, **(environment or {})},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while process.poll() is None:
            looked = time.process_time()
            with suppress(psutil.Error):
                tree = (root := psutil.Process(process.pid), *root.children(recursive=True))
                peak = max(peak, sum(one.memory_full_info().pss for one in tree))
            if time.perf_counter() - started > most_seconds:
                for one in tree:
                    with suppress(psutil.Error):
                        one.kill()
                process.wait()  # or its CPU time would count for the next command
                raise TimeoutError
            with suppress(subprocess.TimeoutExpired):
                # Looking takes from the cores that the command needs.
                process.wait(max(0.25, 40 * (time.process_time() - looked)))
    if process.returncode:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text()[-3000:]}")
    return Cost(time.perf_counter() - started, peak / 1e6, _children_cpu_seconds() - cpu_before)


def measure_call(call: Callable[[], object], name: str) -> Cost:
    """The peak includes what the forked process inherits from this one."""
    forking = multiprocessing.get_context("fork")
    kibibytes = forking.Value("q")

    def work() -> None:
        call()
        kibibytes.value = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    started, cpu_before = time.perf_counter(), _children_cpu_seconds()
    process = forking.Process(target=work)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{name} failed")
    seconds = time.perf_counter() - started
    return Cost(seconds, kibibytes.value * 1024 / 1e6, _children_cpu_seconds() - cpu_before)


def machine() -> str:
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
