"""Where one local build's time and memory go, as JSON: python benchmarks/stages.py build INPUT -o OUT [options]"""

import contextlib
import json
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from typing import Any

from shardwright.launch import cli
from shardwright.pipeline.runners import worker

RUN = worker.run
TIMES = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115  The workers inherit it.


def timed_run(step: Any, element: object) -> list[object]:
    started = time.process_time()
    outputs = RUN(step, element)
    TIMES.write(f"{getattr(step, '__name__', 'amending')} {time.process_time() - started}\n".encode())
    return outputs


def main() -> None:
    worker.run, started = timed_run, time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        status = cli.run(sys.argv[1:], owns_process=True)
    steps = defaultdict(list)
    TIMES.seek(0)
    for name, seconds in map(bytes.split, TIMES.readlines()):
        steps[name.decode()].append(float(seconds))
    driver, workers = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    figures = {
        "seconds": time.perf_counter() - started,
        "steps": {name: {"elements": len(cpu), "cpu": sum(cpu), "longest": max(cpu)} for name, cpu in steps.items()},
        "driver_cpu": time.process_time(),
        "driver_mb": driver.ru_maxrss * 1024 / 1e6,
        "worker_mb": workers.ru_maxrss * 1024 / 1e6,
    }
    print(json.dumps(figures), flush=True)
    os._exit(status)


if __name__ == "__main__":
    main()
