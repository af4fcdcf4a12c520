"""Where one local build's time and memory go, as JSON: python benchmarks/stages.py INPUT OUT [SIZE]"""

import json
import os
import resource
import sys
import time
from typing import Any

STARTED = time.perf_counter()
STAGE_OF_STEP = {
    "list_tasks": "list",
    "read_batches": "read",
    "check_batch": "check",
    "find_remainder": "files",
    "add_up_files": "files",
    "survey_rows": "survey",
    "deal_rows": "order",
    "encode_part": "encode",
    "find_duplicates": "duplicates",
    "cut_shards": "cut",
    "remove_old_dataset": "remove",
    "write_shard": "write",
    "verify_shard": "write",
    "commit_manifest": "commit",
    "delete_scratch": "delete",
    "finish": "finish",
}


def main(source: str, out: str, size: str | None = None) -> None:
    from shardwright.pipeline.building import run_build
    from shardwright.pipeline.events import Watcher
    from shardwright.pipeline.runners.pool import WorkerPool
    from shardwright.transforms.core.option_reading import read_options

    stages: dict[str, dict[str, float]] = {}
    submit = WorkerPool.submit

    def timed_submit(pool: WorkerPool, step: Any, element: object) -> Any:
        stage = stages.setdefault(STAGE_OF_STEP[step.__name__], {"start": time.perf_counter(), "elements": 0})
        stage["elements"] += 1
        future = submit(pool, step, element)
        future.add_done_callback(lambda _: stage.update(wall=time.perf_counter() - stage["start"]))
        return future

    WorkerPool.submit = timed_submit
    run_build(source, out, read_options({"resize": size}), [], Watcher(), owns_process=True)
    driver, worker = (
        resource.getrusage(who).ru_maxrss * 1024 / 1e6 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    figures = {"seconds": time.perf_counter() - STARTED, "stages": stages, "driver_mb": driver, "worker_mb": worker}
    print(json.dumps(figures), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
