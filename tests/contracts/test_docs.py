"""The commands and code in the manual run as they are written."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detection import coco, photos
from helpers import ROOT, class_folders, noise, ok, save, write, write_records
from shardwright.common import limits
from shardwright.launch import options_page

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets():
    for page in PAGES:
        for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            commands = re.findall(r"^(?:\$ )?shardwright (.*)", text, re.MULTILINE)
            if language == "sh" and len(commands) > 1 and re.search(r"--labels out|=first|--append", text):
                commands = ["\n".join(commands)]  # Each needs the one before it.
            for number, snippet in enumerate([text] if language == "python" else commands):
                if "://" not in snippet and page.name != "dataflow.md":  # those are the slow tests' part
                    marks = [pytest.mark.slow] if re.search(r"model\.fit|beam\.Pipeline", snippet) else []
                    yield pytest.param(language, snippet, marks=marks, id=f"{page.name}-{number}")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(tmp_path_factory.mktemp("files"))
        class_folders("photos/train", each=10)
        class_folders("photos/val", each=2)
        class_folders("pets", each=5)
        for n in range(20):
            save(f"images/{n}.jpg", noise(n))
            save(f"masks/{n}.png", noise(n, channels=1) % 3)
        for name in ("a_HR", "a_LR"):
            save(f"pairs/{name}.png", noise(0))
        write("labels.csv", "id,label\n1,cat\n2,dog\n99,dog\n")
        write("val.txt", "1.jpg 0\n2.jpg 1\n")
        write("synsets.txt", "cat\ndog\n")
        write("findings.csv", "path,finding,patient\n" + "".join(f"{n}.jpg,a|b,{n // 2}\n" for n in range(20)))
        write("visits.csv", "image,label,patient\n" + "".join(f"{n}.jpg,{n % 2},{n // 2}\n" for n in range(20)))
        write_records("inherited/a.tfrecord", [{"image": [Path(f"images/{n}.jpg").read_bytes()]} for n in range(5)])
        write("captions.csv", "image,caption\n" + "".join(f"{n // 2}.jpg,a picture\n" for n in range(40)))
        write("diagnoses.csv", "id,benign,malignant\n" + "".join(f"{n},{n % 2},{1 - n % 2}\n" for n in range(20)))
        write("steps.py", "def keep_cats(row):\n    return row if row['label'] == 'cat' else None\n")
        write("faces.csv", "image,label,left,top,right,bottom\n1.jpg,a,2,2,8,9\n2.jpg,b,0,1,5,5\n")
        pd.DataFrame(np.ones((2, 784), int)).add_prefix("pixel").assign(label=[0, 1]).to_csv("digits.csv", index=False)
        for name in ("cat.1", "dog.2"):
            save(f"mixed/{name}.jpg", noise(0))
        for split in ("train", "val"):
            photos(f"coco/{split}/a.jpg")
            square = {"segmentation": [[8, 8, 24, 8, 24, 24, 8, 24]]}
            coco(f"coco/annotations/instances_{split}.json", [("a.jpg", 64, 32)], [(1, 1, [8, 8, 16, 16], square)])
        write("names.csv", "old,new\ncat,pet\ndog,pet\n")
        photos("kitti/image_2/000000.png")
        write(
            "kitti/label_2/000000.txt", "Car 0.00 0 -1.58 5.01 3.33 34.12 20.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"
        )
        write("captions.txt", "one\ntwo\n")
        Path("hub").mkdir()
        pd.DataFrame({"image": [{"bytes": Path("images/0.jpg").read_bytes(), "path": None}]}).to_parquet(
            "hub/train.parquet"
        )
        images, labels = np.zeros((2, 28, 28), np.uint8), np.arange(2)
        for name, array in (("images", images), ("labels", labels), ("features", np.ones((2, 2048)))):
            np.save(name, array)
        np.savez("mnist", x_train=images, y_train=labels, x_test=images, y_test=labels)
        return Path.cwd()


@pytest.mark.parametrize(("language", "snippet"), list(snippets()))
def test_snippet(language, snippet, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    if not re.search(r"^build |^reshard |build\(|beam\.Pipeline", snippet):
        ok("build photos -o out --resize 224")
    if language == "python":
        exec(snippet, {})
    else:
        for command in snippet.splitlines():
            ok(command)
    if snippet.endswith("--dry-run") and "\n" not in snippet:
        assert not Path("out").exists()
    else:
        ok("verify out --deep")


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert len(links) > 10 and not [link for page, link in links if not (page.parent / link).exists()]


def test_every_limit_is_stated():
    stated = (ROOT / "docs/limits.md").read_text()
    assert not [name for name, value in vars(limits).items() if name.isupper() and f"| {value:,} |" not in stated]


def test_the_page_of_options_is_current():
    assert (ROOT / "docs/options.md").read_text() == options_page.page()


@pytest.mark.parametrize("command", ["", "build", "reshard", "verify", "info", "report"])
def test_help_opens_with_examples_that_run(command, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    after_usage = ok(f"{command} --help").split("\n\n")[1]
    assert after_usage.startswith("examples:\n  shardwright ")
    for line in re.findall("^  shardwright (.*)", after_usage, re.MULTILINE):
        shutil.rmtree("out", ignore_errors=True)
        if not line.startswith(("build", "reshard")):
            ok("build photos -o out")
        ok(line)
