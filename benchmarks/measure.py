"""Timing, memory and table printing."""

import os
import secrets
import statistics
import subprocess
import sys
import time
import tracemalloc
from typing import NamedTuple

SEED = int(os.environ.get("SEED") or secrets.randbelow(10_000))  # of the shapes that differ from run to run


def race(*calls, rounds=3):
    """Each call's median seconds. After a warm-up the calls take turns, so that drift hits all alike."""
    repeats = []
    for call in calls:
        call()
        repeats.append(max(1, int(0.02 / once(call))))
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, count, own in zip(calls, repeats, times, strict=True):
            time.sleep(0.1)  # a peer's BLAS or OpenMP threads spin for a while after its call
            own.append(once(call, count))
    return [statistics.median(own) for own in times]


def once(call, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def peak_megabytes(call):
    """The most that Python, numpy and the kernels held at once during the call, its result included."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


class Run(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts at its parent's, so a small go-between starts it.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def process(*command, **environment):
    """The time and peak resident memory of a whole process."""
    command = [sys.executable, "-c", _GO_BETWEEN, *map(str, command)]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | environment)
    return Run(*map(float, result.stdout.split()))


def versus(ours, theirs):
    return f"{milliseconds(ours)} / {milliseconds(theirs)} = {theirs / ours:.1f}x"


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
