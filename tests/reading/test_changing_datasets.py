"""A reader never gives a wrong or missing row: not when the files change beneath it, and not under tf.distribute."""

import base64
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
import tensorflow as tf
from detection import coco, photos
from helpers import class_folders, manifest, noise, ok, shards, write, write_records
from servers import free_port
from shardwright.reader import ShardwrightError, open_dataset


def test_a_dataset_that_was_built_again_is_an_error_but_a_copy_is_not():
    class_folders()
    ok("build in -o out --encoding raw")
    opened = open_dataset("out")
    as_tf = opened.to_tf()
    shutil.copytree("out", "copy")
    shutil.rmtree("out")
    shutil.move("copy", "out")
    assert len(list(pickle.loads(pickle.dumps(opened)))) == len(list(as_tf)) == 12
    ok("build in -o out --encoding raw --overwrite --labels", write("labels.txt", "dog\ncat\n"))
    for read in (lambda: opened[0], lambda: list(opened), opened.to_tf):
        with pytest.raises(ShardwrightError, match="built again"):
            read()
    with pytest.raises(tf.errors.OpError, match="built again"):
        list(as_tf)


@pytest.mark.parametrize("as_released", [False, True])
def test_a_shard_that_was_replaced_by_another_of_its_size_is_an_error(as_released):
    class_folders()
    ok("build in -o out --encoding raw --shards 2")
    if as_released:
        content = manifest()
        for shard in content["splits"]["train"]["shards"]:
            del shard["ending"]
        write("out/manifest.json", json.dumps(content, indent=1, sort_keys=True))
    opened = open_dataset("out")
    as_tf = opened.to_tf()
    first, second = shards()
    assert first.stat().st_size == second.stat().st_size
    shutil.copy(first, second)
    with pytest.raises(ShardwrightError, match="00001-of-00002"):
        list(opened)
    if not as_released:
        with pytest.raises(ShardwrightError, match="not the shard"):
            opened[7]
    with pytest.raises(tf.errors.OpError, match="not the one"):
        list(as_tf)


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="this system does not count reads")
def test_an_epoch_reads_each_shard_about_once():
    np.save("x.npy", np.zeros((100, 200, 200, 3), np.uint8))
    ok("build x.npy -o out --encoding raw --shards 1")
    batches = open_dataset("out").to_tf(10)
    before = psutil.Process().io_counters().read_chars
    assert len(list(batches)) == 10
    assert psutil.Process().io_counters().read_chars - before < 1.5 * shards()[0].stat().st_size


WORKER = """
import json, os, sys
index, ports = int(sys.argv[1]), sys.argv[2:]
cluster = {"worker": [f"localhost:{port}" for port in ports]}
os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
import tensorflow as tf
from shardwright.reader import open_dataset

strategy = tf.distribute.MultiWorkerMirroredStrategy()
seen = {}
for name, folder, share in [("own", "three", (index, 2)), ("one", "one", (0, 1)), ("three", "three", (0, 1))]:
    batches = strategy.experimental_distribute_dataset(open_dataset(folder).to_tf(4, shuffle=True, shard=share))
    seen[name] = [int(n) for batch in batches for n in strategy.experimental_local_results(batch["number"])[0]]
print(json.dumps(seen), flush=True)
"""


@pytest.mark.slow
def test_two_real_workers_see_each_record_once():
    np.savez("set.npz", x=np.zeros((40, 4, 4), np.uint8), number=np.arange(40))
    for folder, count in (("one", 1), ("three", 3)):
        ok(f"build set.npz -o {folder} --shards {count} --column number=int")
    ports = [str(free_port()), str(free_port())]
    command = [sys.executable, "-c", WORKER]
    workers = [subprocess.Popen([*command, str(n), *ports], stdout=subprocess.PIPE, text=True) for n in range(2)]
    try:
        seen = [json.loads(worker.communicate(timeout=180)[0].splitlines()[-1]) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    for name in ("own", "one", "three"):
        assert [len(each[name]) for each in seen] == [20, 20] and sorted(seen[0][name] + seen[1][name]) == [*range(40)]


def parsed_by_info(records):
    write_records("theirs.tfrecord", records)
    namespace = {}
    exec(json.loads(ok("info --json theirs.tfrecord"))["parse_function"], namespace)
    return next(namespace["dataset"].as_numpy_iterator())["image"]


def test_info_reads_base64_pixels_and_prints_no_shape_that_the_sizes_contradict():
    pixels = noise(0, 16, 12)
    sizes = {"height": [12], "width": [16], "channels": [3]}
    assert (parsed_by_info([{"image": [base64.b64encode(pixels.tobytes())], **sizes}] * 2) == pixels).all()
    assert parsed_by_info([{"image": [noise(0, 16, 12, 4).tobytes()], **sizes}] * 2).ndim == 1


@pytest.mark.parametrize("classes", [12, 80])
def test_a_rebuild_is_noticed_however_much_the_manifest_says(classes):
    photos("in/a.jpg")
    coco("in/coco.json", [("a.jpg", 64, 32)], [(1, 1, [1, 1, 9, 9])], [f"a long name {n}" for n in range(classes)])
    ok("build in -o out")
    dataset = open_dataset("out")
    ok("build in -o out --overwrite --seed 1")
    with pytest.raises(ShardwrightError, match="built again"):
        dataset[0]
