"""The manual's pages, and the files that their examples name."""

from pathlib import Path

import numpy as np
import pandas as pd
from detection import coco, name_points, photos
from helpers import ROOT, class_folders, noise, save, write, write_records
from science import bands, dicom, geotiff

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def make_files():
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
        square = {"segmentation": [[8, 8, 24, 8, 24, 24, 8, 24]], "area": 256, "iscrowd": 0}
        coco(f"coco/annotations/instances_{split}.json", [("a.jpg", 64, 32)], [(1, 1, [8, 8, 16, 16], square)])
    photos("poses/a.jpg", "harbour/images/a.jpg")
    poses = coco("poses/coco.json", [("a.jpg", 64, 32)], [(1, 1, [8, 8, 16, 16], {"keypoints": [9, 9, 2]})])
    name_points(poses, ["nose"])
    write("harbour/labelTxt/a.txt", "10 2 20 12 10 22 0 12 ship 0\n")
    geotiff("sentinel/a.tif", bands())
    dicom("scans/a.dcm", np.arange(64, dtype=np.uint16).reshape(8, 8))
    write("runs.csv", "image,rle\nimages/1.jpg,3 20\n")
    write("names.csv", "old,new\ncat,pet\ndog,pet\n")
    photos("kitti/image_2/000000.png")
    write("kitti/label_2/000000.txt", "Car 0.00 0 -1.58 5.01 3.33 34.12 20.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n")
    write("captions.txt", "one\ntwo\n")
    Path("hub").mkdir()
    pd.DataFrame({"image": [{"bytes": Path("images/0.jpg").read_bytes(), "path": None}]}).to_parquet(
        "hub/train.parquet"
    )
    images, labels = np.zeros((2, 28, 28), np.uint8), np.arange(2)
    for name, array in (("images", images), ("labels", labels), ("features", np.ones((2, 2048)))):
        np.save(name, array)
    np.savez("mnist", x_train=images, y_train=labels, x_test=images, y_test=labels)
