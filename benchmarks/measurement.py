"""Measure in fresh processes, so that argument has its own peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    stdout: str


def measure_process(*arguments, repeat=1, **environment):
    """Return the wall time and peak memory of the fastest of `repeat` runs of a process."""
    measurements = []
    for _ in range(repeat):
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            start = time.perf_counter()
            child = subprocess.Popen(
                [str(argument) for argument in arguments],
                stdout=stdout,
                stderr=stderr,
                env=os.environ | environment,
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            stdout.seek(0), stderr.seek(0)
            if status:
                sys.exit(f"{child.args} failed:\n{stderr.read()}")
            measurements.append(
                Measurement(seconds, usage.ru_maxrss / MAXRSS_PER_MEGABYTE, stdout.read())
            )
    return min(measurements, key=lambda measurement: measurement.seconds)


def measure_case(name, *arguments, repeat=1):
    """Measure a function of `cases`. The time excludes its imports and set-up."""
    runs = (
        measure_process(sys.executable, "-m", "benchmarks.cases", name, *arguments)
        for _ in range(repeat)
    )
    measurements = (
        Measurement(float(run.stdout.split()[-1]), run.megabytes, run.stdout) for run in runs
    )
    return min(measurements, key=lambda measurement: measurement.seconds)
