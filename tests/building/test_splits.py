from collections import Counter

import numpy as np
import pytest
from helpers import by_name, class_folders, examples, fails, flat, manifest, noise, ok, pictures, save, write
from hypothesis import given
from hypothesis import strategies as st
from shardwright.transforms.steps.surveying.balance import FREE, spread_classes

SPLIT = "--split train=0.7,validation=0.3"


def split_of(folder="out"):
    return {name: split for split in manifest(folder)["splits"] for name in by_name(folder, split)}


def captions(groups):
    for number in range(len(groups) // 3 + 1):
        save(f"{number}.png", flat(number))
    write("m.csv", "path,label,patient\n" + "".join(f"{n // 3}.png,a,{group}\n" for n, group in enumerate(groups)))


def test_adding_rows_or_changing_the_seed_moves_no_row():
    class_folders(each=40)
    ok(f"build in -o out {SPLIT}")
    class_folders(each=60)
    ok("build in -o more --seed 5 --split validation=30%,train=70%")
    assert (
        split_of().items() < split_of("more").items() and 20 < list(split_of("more").values()).count("validation") < 52
    )


def test_rows_of_one_image_stay_together():
    captions(range(90))
    ok(f"build m.csv -o out {SPLIT}")
    assert not by_name("out", "train").keys() & by_name("out", "validation").keys() and len(examples()) == 90


def test_groups_stay_together():
    captions([n // 9 for n in range(180)])
    ok(f"build m.csv -o out {SPLIT} --keep-together patient")
    train, validation = ({e["patient"][0] for e in examples("out", split)} for split in ("train", "validation"))
    assert not train & validation and len(train | validation) == 20


def test_an_image_in_two_groups_links_them():
    captions(range(90))
    assert "90 records in 30 groups" in ok(f"build m.csv -o out {SPLIT} --keep-together patient")
    assert not by_name("out", "train").keys() & by_name("out", "validation").keys()


def test_stratify_gives_each_class_its_share_before_rejects():
    class_folders(classes=["big"], each=50)
    pictures(*(f"in/small/{number}.png" for number in range(10)))
    ok(f"build in -o out {SPLIT} --stratify")
    assert Counter(e["image/class/text"][0] for e in examples("out", "validation")) == {b"big": 15, b"small": 3}
    write("in/small/0.png", "broken")
    ok(f"build in -o other {SPLIT} --stratify --max-bad 1")
    assert split_of("other").items() < split_of().items()


def test_stratify_keeps_the_rows_of_one_image_together():
    captions(range(30))
    ok(f"build m.csv -o shared {SPLIT} --stratify")
    assert not by_name("shared", "train").keys() & by_name("shared", "validation").keys()


def test_other_splits_are_left_alone_and_names_may_not_clash():
    class_folders("in/train", each=20)
    pictures(*(f"in/val/{name}/{number}.png" for name in ("cat", "dog") for number in range(2)))
    assert "has one already" in fails(f"build in -o out {SPLIT}", status=2)
    ok("build in -o out --split train=0.5,test=0.5")
    assert len(examples("out", "val")) == 4 and len(examples()) == 44


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--split train=0.999,dev=0.001", "larger share"), ("--max-bad 1", "every row of the split 'val'")],
)
def test_an_empty_split_is_an_error(flags, message):
    class_folders("in/train", each=2)
    write("in/val/cat/0.png", "broken")
    assert message in fails(f"build in -o out {flags}")


def test_a_split_name_cannot_leave_the_output():
    save("a.png", flat(1))
    assert "its split is '../x'" in fails("build -o out", write("m.csv", "path,split\na.png,train\na.png,../x\n"))


def test_split_folders_beside_other_images_are_not_guessed():
    for folder in ("train", "val", "extra"):
        class_folders(f"in/{folder}", each=1)
    assert "train=" in fails("build in -o out")


FOLDS = "--split " + ",".join(f"fold{number}=0.2" for number in range(5))


def patients(labels_by_patient):
    lines = []
    for patient, labels in enumerate(labels_by_patient):
        for label in labels:
            save(f"{len(lines)}.png", noise(len(lines), 4, 4))
            lines.append(f"{len(lines)}.png,{label},{patient}\n")
    write("m.csv", "path,label,patient\n" + "".join(lines))


def test_grouped_stratified_folds_are_even_where_the_groups_allow_it():
    patients(["aaab", "aab", "a", "bb", "c"] * 5)
    ok(f"build m.csv -o out {FOLDS} --stratify --keep-together patient")
    folds = manifest()["splits"]
    assert [fold["class_counts"]["label"] for fold in folds.values()] == [[6, 4, 1]] * 5
    assert sum(len({each["patient"][0] for each in examples("out", fold)}) for fold in folds) == 25


def test_a_split_that_lacks_a_class_gets_a_warning():
    patients(["aa"] * 10 + ["bbb"])
    shown = ok(f"build m.csv -o out {SPLIT} --stratify --keep-together patient")
    assert "warning: validation lacks 1 of the classes of 'label' (b)" in shown


def test_an_image_in_two_groups_ties_them_together_when_stratified():
    captions([n // 2 for n in range(60)])
    ok(f"build m.csv -o out {SPLIT} --stratify --keep-together patient")
    train, validation = ({e["patient"][0] for e in examples("out", split)} for split in ("train", "validation"))
    assert not train & validation and not by_name("out", "train").keys() & by_name("out", "validation").keys()
    assert len(examples("out", "validation")) == 18


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), min_size=2, max_size=7))
def test_no_single_move_of_a_group_would_spread_the_classes_better(groups):
    units = np.array([number for number, group in enumerate(groups) for _ in group])
    classes = np.unique([label for group in groups for label in group], return_inverse=True)[1]
    shares = [0.7, 0.3]

    def distance(chosen):
        total = 0
        for split, share in enumerate(shares):
            inside = chosen[units] == split
            wanted = np.bincount(classes) * share
            total += ((np.bincount(classes[inside], minlength=len(wanted)) - wanted) ** 2 / wanted).sum()
            total += 0.05 * (inside.sum() - share * len(units)) ** 2 / (share * len(units))
        return total

    chosen = spread_classes(units, classes, np.full(len(groups), FREE), shares)
    assert all(distance(chosen) <= distance(chosen ^ move) + 1e-6 for move in np.eye(len(groups), dtype=int))
