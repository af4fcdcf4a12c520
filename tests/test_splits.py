from collections import Counter

import pytest
from helpers import by_name, class_folders, examples, fails, flat, manifest, ok, save, write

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


def test_an_image_in_two_groups_is_refused():
    captions(range(90))
    assert "two groups" in fails(f"build m.csv -o out {SPLIT} --keep-together patient")


def test_stratify_gives_each_class_its_share_before_rejects():
    class_folders(classes=["big"], each=50)
    class_folders(classes=["small"], each=10)
    ok(f"build in -o out {SPLIT} --stratify")
    assert Counter(e["image/class/text"][0] for e in examples("out", "validation")) == {b"big": 15, b"small": 3}
    write("in/small/0.png", "broken")
    ok(f"build in -o other {SPLIT} --stratify --max-bad 1")
    assert split_of("other").items() < split_of().items()


def test_stratify_is_refused_where_it_cannot_hold():
    captions(range(30))
    ok(f"build m.csv -o shared {SPLIT} --stratify")
    assert not by_name("shared", "train").keys() & by_name("shared", "validation").keys()
    assert "groups" in fails(f"build m.csv -o out {SPLIT} --stratify --keep-together patient", status=2)
    assert "several labels" in fails(f"build m.csv -o out {SPLIT} --stratify --column label=multilabel", status=2)


def test_other_splits_are_left_alone_and_names_may_not_clash():
    class_folders("in/train", each=20)
    class_folders("in/val", each=2)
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
