"""Makes the files that the manual's examples use: python examples/make_samples.py FOLDER

The pictures are drawn shapes, whatever their classes are called. The GeoTIFF and DICOM files need the [science] extra.
"""

import json
import os
import random
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageDraw
from shardwright.pipeline import build

PETS = ("cat", "dog")
chance = random.Random(0)


def new_file(name: str) -> Path:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


def write(name: str, *lines: str) -> None:
    new_file(name).write_text("".join(f"{line}\n" for line in lines))


def draw(name: str, width: int = 96, height: int = 64) -> None:
    image = Image.new("RGB", (width, height))
    for _ in range(30):
        centre = chance.randrange(width), chance.randrange(height)
        ImageDraw.Draw(image).circle(centre, chance.randint(4, height // 3), tuple(chance.randbytes(3)))
    image.save(new_file(name))


def class_folders() -> None:
    for folder, count in (("pets", 10), ("photos/train", 10), ("photos/val", 2), ("more-pets", 2)):
        for pet in PETS:
            for number in range(count):
                draw(f"{folder}/{pet}/{number}.jpg")
    draw("more-pets/bird/0.jpg")
    shutil.copytree("pets", "scraped")
    Image.open("pets/cat/0.jpg").resize((72, 48)).save("scraped/cat/smaller.jpg")
    shutil.copy("pets/dog/0.jpg", "scraped/dog/copy.jpg")
    for number, pet in enumerate(PETS):
        draw(f"mixed/{pet}.{number}.jpg")
    write("names.csv", "old,new", "puppy,dog", "kitten,cat", "person,")
    write("steps.py", "def keep_cats(row):", '    return row if row["label"] == "cat" else None')


def tables() -> None:
    for number in range(20):
        draw(f"images/{number}.jpg")
        Image.open(f"images/{number}.jpg").convert("L").point(lambda value: value // 86).save(
            new_file(f"masks/{number}.png")
        )
    draw("pairs/a_HR.png")
    draw("pairs/a_LR.png", 48, 32)
    numbers = range(20)
    write("labels.csv", "id,label", *(f"{n},{PETS[n % 2]}" for n in numbers))
    write("val.txt", "0.jpg 0", "1.jpg 1")
    write("synsets.txt", *PETS)
    write("visits.csv", "image,label,patient", *(f"{n}.jpg,{n % 2},{n // 2}" for n in numbers))
    write("findings.csv", "image,finding", *(f"{n}.jpg,{'mass' if n % 2 else 'mass|edema'}" for n in numbers))
    write("diagnoses.csv", "id,benign,malignant", *(f"{n},{n % 2},{1 - n % 2}" for n in numbers))
    write("captions.csv", "image,caption", *(f"{n // 2}.jpg,Some circles" for n in range(40)))
    write("faces.csv", "image,label,left,top,right,bottom", "0.jpg,face,8,8,40,48", "1.jpg,face,0,4,32,32")
    write("runs.csv", "image,rle", "images/0.jpg,3 20 70 20")
    files = [{"bytes": Path(f"images/{n}.jpg").read_bytes(), "path": f"{n}.jpg"} for n in range(5)]
    pq.write_table(pa.table({"image": files}), new_file("hub/train.parquet"))
    build("hub", "inherited")
    for path in Path("inherited").iterdir():  # Only the shard stays, as if someone else had written it.
        if path.is_dir():
            shutil.rmtree(path)
        elif path.suffix != ".tfrecord":
            path.unlink()
    digits, labels = np.arange(4 * 28 * 28).astype(np.uint8).reshape(4, 28, 28), np.arange(4) % 2
    np.save("images.npy", digits)
    np.save("labels.npy", labels)
    np.savez("mnist.npz", x_train=digits[:2], y_train=labels[:2], x_test=digits[2:], y_test=labels[2:])


def coco(name: str, folder: str, categories: list[dict[str, object]], **more: object) -> None:
    images, objects = [], []
    for number in range(1, 5):
        draw(f"{folder}/{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 96, "height": 64})
        box = {"bbox": [8, 8, 32, 16], "area": 512, "iscrowd": 0, "segmentation": [[8, 8, 40, 8, 40, 24, 8, 24]]}
        objects.append({"id": number, "image_id": number, "category_id": number % len(categories) + 1, **box, **more})
    listed = [{"id": number, **category} for number, category in enumerate(categories, 1)]
    write(name, json.dumps({"images": images, "annotations": objects, "categories": listed}))


def annotations() -> None:
    for split in ("train", "val"):
        coco(f"coco/annotations/instances_{split}.json", f"coco/{split}", [{"name": pet} for pet in PETS])
    person = {"name": "person", "keypoints": ["left_eye", "right_eye"], "skeleton": [[1, 2]]}
    coco("poses/coco.json", "poses", [person], keypoints=[12, 12, 2, 20, 12, 1])
    write("yolo/data.yaml", "train: images/train", "names: [puppy, kitten, person]")
    for number in range(3):
        draw(f"yolo/images/train/{number}.jpg")
        write(f"yolo/labels/train/{number}.txt", f"{number} 0.5 0.5 0.25 0.5")
    draw("voc/JPEGImages/0.jpg")
    corners = "<xmin>8</xmin><ymin>8</ymin><xmax>40</xmax><ymax>24</ymax>"
    write(
        "voc/Annotations/0.xml", f"<annotation><object><name>cat</name><bndbox>{corners}</bndbox></object></annotation>"
    )
    draw("harbour/images/a.png", 600, 400)
    write("harbour/labelTxt/a.txt", "230 20 270 60 230 100 190 60 ship 0")
    draw("kitti/image_2/0.png")
    write("kitti/label_2/0.txt", "Car 0 0 -1.58 5.0 3.3 34.1 20.1 1.65 1.67 3.64 -0.65 1.71 46.7 -1.59")


def science() -> None:
    import pydicom
    import tifffile

    bands = np.arange(16 * 16 * 13, dtype=np.uint16).reshape(16, 16, 13)
    tifffile.imwrite(new_file("sentinel/a.tif"), bands, photometric="minisblack", planarconfig="contig")
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.SOPInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    scan.Modality, scan.RescaleSlope, scan.RescaleIntercept = "CT", 1, -1024
    scan.set_pixel_data(bands[:, :, 0].copy(), "MONOCHROME2", 16)
    scan.save_as(new_file("scans/a.dcm"), enforce_file_format=True)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    class_folders()
    tables()
    annotations()
    if find_spec("pydicom") and find_spec("tifffile"):
        science()
