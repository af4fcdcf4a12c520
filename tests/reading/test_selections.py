"""`catalogue()` and `select()`."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest
import tensorflow as tf
from helpers import class_folders, noise, ok, save, shards
from shardwright.reader import ShardwrightError, UsageError, open_dataset

TESTS = Path(__file__).resolve().parents[1]


def names(rows):
    return [row["filename"] for row in rows]


def test_the_catalogue_is_in_the_order_of_the_records_and_needs_no_shard():
    for number in range(9):
        save(f"site/{'cat' if number % 3 else 'dog'}/{number}.png", noise(number, 20 + number, 12))
    ok("build site -o out --resize 8 --shards 3")
    dataset = open_dataset("out", filenames=True)
    expected = [
        {"filename": name, "source": "site", "labels": [name[:3]], "width": 20 + int(name[4]), "height": 12}
        for name in names(dataset)
    ]
    for shard in shards():
        shard.unlink()
    assert dataset.catalogue().to_pylist() == expected
    dogs = dataset.select(pc.starts_with(dataset.catalogue()["filename"], "dog"))
    assert dogs.class_counts == [0, 3] and dogs.catalogue()["labels"].to_pylist() == [["dog"]] * 3


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "format-3-tiles", "format-4"])
def test_the_datasets_of_every_release_have_a_catalogue_and_selections(name):
    dataset = open_dataset(TESTS / name, filenames=True)
    assert dataset.catalogue()["filename"].to_pylist() == names(dataset)
    assert dataset.select(range(len(dataset))).class_counts == dataset.class_counts != []


def test_the_catalogue_of_another_shard_is_an_error():
    class_folders(each=4)
    ok("build in -o out --shards 3")
    first, *_, last = sorted(Path("out/catalogue").iterdir())
    shutil.copy(first, last)
    with pytest.raises(ShardwrightError, match="describes another shard"):
        open_dataset("out").catalogue()


@pytest.mark.parametrize("more", ["", "--compression gzip"])
def test_a_selection_is_a_whole_dataset(more):
    class_folders()
    ok(f"build in -o out --shards 3 {more}")
    whole = open_dataset("out", filenames=True)
    rows, chosen = list(whole), [11, 3, 3, -12, 7]
    wanted = [rows[index] for index in chosen]
    some = pickle.loads(pickle.dumps(whole.select(chosen)))
    assert names(some) == names(some[:]) == names(some.__getitems__(range(5))) == names(wanted)
    assert some[-1]["filename"] == rows[7]["filename"] and names(some.select([4, 0])) == names([rows[7], rows[11]])
    assert some.class_counts == np.bincount([row["label"] for row in wanted], minlength=2).tolist()
    assert some.statistics().mean == pytest.approx(np.mean([row["image"] for row in wanted], axis=(0, 1, 2)))
    assert [row["filename"].decode() for row in some.to_tf().as_numpy_iterator()] == names(wanted)
    halves = [some.to_tf(shuffle=True, shard=(host, 2)).as_numpy_iterator() for host in (0, 1)]
    assert sorted(row["filename"].decode() for half in halves for row in half) == sorted(names(wanted))
    assert repr(some) != repr(whole.select(chosen[::-1])) and len(whole) == 12 and not list(whole.select([]))
    with pytest.raises(IndexError, match="no record 12"):
        whole.select([12])
    for wrong in ([True, False], [0.5], ["cat/0.png"]):
        with pytest.raises(UsageError, match="select takes"):
            whole.select(wrong)


@pytest.mark.slow
def test_hosts_get_equal_steps_and_other_records_each_epoch_whatever_their_global_seeds():
    class_folders(each=40)
    Path("in/cat/0.png").unlink()
    ok("build in -o out --shards 4")
    dataset = open_dataset("out", columns=[], filenames=True)
    assert [len(list(dataset.to_tf(20, drop_remainder=True, shard=(host, 2)))) for host in (0, 1)] == [1, 1]
    epochs = []
    for host in (0, 1):
        tf.random.set_seed(host)
        own = dataset.to_tf(99, shuffle=True, shard=(host, 2)).repeat(3)
        epochs.append([set(batch["filename"]) for batch in own.as_numpy_iterator()])
    tf.random.set_seed(None)
    assert [len(one | other) for one, other in zip(*epochs, strict=True)] == [79] * 3
    assert len(epochs[0][0] & epochs[0][1]) < 3


def test_a_selection_takes_a_slice_and_refuses_masks_that_would_choose_other_records():
    class_folders()
    ok("build in -o out")
    dataset = open_dataset("out", filenames=True)
    assert names(dataset.select(slice(2, 9, 3))) == names(dataset[2:9:3])
    table = dataset.catalogue().to_pandas().sort_values("filename")
    are_dogs = table.filename.str.startswith("dog")
    with pytest.raises(UsageError, match="sort_index"):
        dataset.select(are_dogs)
    with pytest.raises(UsageError, match="True or False"):
        dataset.select(are_dogs.sort_index().astype(int))
    assert dataset.select(are_dogs.sort_index()).class_counts == [0, 6]
