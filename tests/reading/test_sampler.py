"""BatchSampler: equal ranks, exact resuming, weights, and the order by blocks."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from detection import coco
from helpers import class_folders, noise, ok, pictures, save
from hypothesis import assume, given
from hypothesis import strategies as st
from pytorch import ROOT, with_torch
from servers import free_port
from shardwright.reader import BatchSampler, UsageError, open_dataset
from shardwright.reader.hosts import Hosts
from shardwright.reader.permutation import permuted


def flat(batches):
    return [index for batch in batches for index in batch]


@given(st.integers(1, 90), st.integers(1, 24), st.integers(1, 6), st.booleans(), st.booleans(), st.data())
def test_the_ranks_together_read_what_one_would_from_any_step(size, batch_size, ranks, shuffle, drop, data):
    assume(ranks <= min(batch_size // 2, size) and (size >= batch_size or not drop))
    options = {"shuffle": shuffle, "drop_remainder": drop, "epochs": 2, "seed": size}
    whole = list(BatchSampler(range(size), batch_size, **options))
    start = data.draw(st.integers(0, len(whole)))
    samplers = [BatchSampler(range(size), batch_size, shard=(n, ranks), start=start, **options) for n in range(ranks)]
    steps = list(zip(*samplers, strict=True))
    assert list(map(flat, steps)) == whole[start:] and all(map(all, steps)) and len(samplers[0]) == len(steps)
    for epoch in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
        assert len(set(flat(epoch))) == len(flat(epoch)) == (size - size % batch_size if drop else size)
        assert set(flat(epoch)) <= set(range(size)) and max(map(len, epoch)) <= batch_size
        assert shuffle or flat(epoch) == sorted(flat(epoch))


def test_an_order_is_pinned_so_that_a_checkpoint_outlasts_an_upgrade():
    assert list(BatchSampler(range(10), 5, shuffle=True, seed=7, epochs=2, start=1)) == [
        [2, 5, 1, 7, 8],
        [6, 1, 5, 3, 8],
        [4, 9, 2, 0, 7],
    ]


@pytest.mark.slow
def test_every_record_is_as_likely_at_every_place():
    counts = Counter(
        (place, value) for seed in range(1500) for place, value in enumerate(permuted(np.arange(5), 5, seed))
    )
    assert len(counts) == 25 and min(counts.values()) > 240 and max(counts.values()) < 360


def test_a_step_far_into_a_huge_dataset_needs_no_list_of_it():
    batch = next(iter(BatchSampler(range(10**12), 256, shuffle=True, epochs=9, start=2 * 10**10)))
    assert len(set(batch)) == 256 and max(batch) - min(batch) > 10**11


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any), st.integers(0, 99))
def test_each_record_is_drawn_its_share_of_times(weights, seed):
    drawn = np.bincount(flat(BatchSampler(weights, 4, weights=weights, seed=seed)), minlength=len(weights))
    shares = np.array(weights) * len(weights) / sum(weights)
    assert drawn.sum() == len(weights) and (abs(drawn - shares) < 1).all()


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_balanced_classes_in_a_dataset_and_in_a_selection(shuffle):
    class_folders(classes=("cat",), each=36), class_folders(classes=("dog",), each=4)
    ok("build in -o out --shards 5")
    whole = open_dataset("out", columns=["label"])
    for dataset in (whole, whole.select(range(39, 9, -1))):
        drawn = flat(BatchSampler(dataset, 8, weights="balanced", shuffle=shuffle, window=2, epochs=20))
        assert np.mean([dataset[index]["label"] for index in drawn]) == pytest.approx(0.5, abs=0.04)


def test_balanced_boxes_weigh_a_record_by_its_rarest_class():
    for number in range(12):
        save(f"in/{number}.jpg", noise(number, 32, 32))
    boxes = [(n + 1, 1, [1, 1, 9, 9]) for n in range(10)] + [(1, 2, [2, 2, 9, 9])] * 3
    coco("in/c.json", [(f"{n}.jpg", 32, 32) for n in range(12)], boxes)
    ok("build in -o out")
    dataset = open_dataset("out")
    names = dataset.catalogue()["filename"].to_pylist()
    drawn = Counter(names[index] for index in flat(BatchSampler(dataset, 4, weights="balanced", epochs=70)))
    assert drawn["0.jpg"] == pytest.approx(400, abs=20) and drawn["11.jpg"] == pytest.approx(40, abs=15)


def test_blocks_give_every_record_once_and_mix_a_few_shards_at_a_time():
    class_folders(each=30)
    ok("build in -o out --shards 6")
    order = flat(BatchSampler(open_dataset("out"), 5, shuffle="blocks", window=2, epochs=2))
    assert sorted(order[:60]) == sorted(order[60:]) == list(range(60)) and order[:60] != order[60:]
    windows = [[index // 10 for index in order[start : start + 20]] for start in range(0, 120, 20)]
    assert all(len(set(each)) == 2 and np.count_nonzero(np.diff(each)) > 2 for each in windows)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shard": (2, 2)}, "0 <= rank < ranks"),
        ({"shard": (0, 4)}, "drop_remainder=True"),
        ({"shard": (0, 5)}, "all ranks together"),
        ({"start": 4}, "only 3 steps"),
        ({"weights": [1, 2]}, "one for each record"),
        ({"weights": [float("nan")] * 9}, "one for each record"),
        ({"weights": "balanced"}, "open_dataset"),
        ({"shuffle": "yes"}, "blocks"),
    ],
)
def test_arguments_that_cannot_work_are_refused(options, words):
    with pytest.raises(UsageError, match=words):
        BatchSampler(range(9), 4, **options)


def test_balanced_needs_classes():
    pictures("in/a.png", "in/b.png")
    ok("build in -o out")
    with pytest.raises(UsageError, match="needs records with classes"):
        BatchSampler(open_dataset("out"), 2, weights="balanced")


@given(st.lists(st.integers(1, 9), min_size=1, max_size=7), st.integers(1, 4), st.integers(0, 9), st.booleans())
def test_the_hosts_of_to_tf_share_out_each_epoch(sizes, count, epoch, are_equal):
    assume(count <= sum(sizes))
    hosts = [Hosts.of((host, count), sum(sizes), are_equal) for host in range(count)]
    dealt = [[(run.shard, run.skip + n) for run in each.runs(sizes, epoch) for n in range(run.take)] for each in hosts]
    assert list(map(len, dealt)) == [each.records for each in hosts]
    assert len(set(flat(dealt))) == len(flat(dealt)) == (sum(sizes) // count * count if are_equal else sum(sizes))


@pytest.mark.slow
def test_two_ranks_are_stopped_and_one_resumes_with_the_same_batches():
    subprocess.run([sys.executable, ROOT / "examples/draw_shapes.py", "shapes"], check=True)
    ok("build shapes -o out --resize 32")

    def trained(ranks, *arguments):
        torchrun = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", free_port()]
        shown = with_torch(
            *torchrun, "--nproc-per-node", ranks, ROOT / "examples/train_torch_ranks.py", "out", *arguments
        )
        lines = sorted(
            (int(step), int(rank), names) for step, rank, names in re.findall(r"step (\d+) rank (\d+): (.*)", shown)
        )
        return [(step, name) for step, _, names in lines for name in names.split()]

    unbroken = trained(1, "one.pt")
    stopped = trained(2, "two.pt", "--stop-at", 5)
    assert len(stopped) == 5 * 32 < len(unbroken) and stopped + trained(1, "two.pt") == unbroken
    code = "import torch; a, b = (torch.load(f'{n}.pt')['model'] for n in ('one', 'two')); "
    assert float(with_torch("-c", code + "print(max(float((a[k] - b[k]).abs().max()) for k in a))")) < 1e-3
