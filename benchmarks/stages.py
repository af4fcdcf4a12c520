"""Where one local build's time and memory go, as JSON: python benchmarks/stages.py INPUT OUT [SIZE]"""

import json
import resource
import sys
import time
from typing import Any

STARTED = time.perf_counter()
STAGES = ["list", "read", "check", "survey", "order", "encode", "cut", "write", "commit"]


def main(source: str, out: str, size: str | None = None) -> None:
    from shardwright.pipeline.beam_import import import_beam

    import_beam(verbose=False, local_only=True)
    from shardwright.pipeline import build, processes

    spans: dict[bytes, list[tuple[float, float]]] = {}
    exchange = processes.Pool._exchange

    def timed(pool: Any, process: Any, bundle: Any) -> bytes:
        stage = spans.setdefault(bundle.stage, [])
        start = time.perf_counter()
        outputs = exchange(pool, process, bundle)
        stage.append((start, time.perf_counter()))
        return outputs

    processes.Pool._exchange = timed
    build(source, out, resize=size)
    total, stages = time.perf_counter() - STARTED, {}
    for name, some in zip(STAGES, filter(None, spans.values()), strict=False):
        lengths = [end - start for start, end in some]
        stages[name] = {"wall": max(end for _, end in some) - min(some)[0], "work": sum(lengths), "bundles": len(some)}
    driver, worker = (
        resource.getrusage(who).ru_maxrss * 1024 / 1e6 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(json.dumps({"seconds": total, "stages": stages, "driver_mb": driver, "worker_mb": worker}))


if __name__ == "__main__":
    main(*sys.argv[1:])
