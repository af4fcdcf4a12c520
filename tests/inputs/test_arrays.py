from pathlib import Path

import numpy as np
import pytest
from helpers import examples, fails, flat, kinds, manifest, ok, pixels_of, rows, save, write
from shardwright.reader import open_dataset

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 28, 28), np.uint8)
LABELS = np.arange(20) % 3


@pytest.mark.parametrize(
    "line",
    [
        "images.npy --join label=labels.npy",
        "images.npy labels.npy",
        "fortran.npy --join label=labels.txt",
        "plain.npz",
        "packed.npz",
    ],
)
def test_n_images_are_n_records(line):
    np.save("images.npy", IMAGES)
    np.save("fortran.npy", np.asfortranarray(IMAGES))
    np.save("labels.npy", LABELS[:, None])
    write("labels.txt", "\n".join(map(str, LABELS)) + "\n\n")
    np.savez("plain.npz", x=IMAGES, y=LABELS)
    np.savez_compressed("packed.npz", IMAGES, LABELS)
    ok(f"build {line} -o out --compression gzip --shards 3")
    found = {pixels_of(example).tobytes(): example["image/class/label"][0] for example in examples()}
    assert found == {image.tobytes(): label for image, label in zip(IMAGES, LABELS, strict=True)}
    assert len(rows()) == 20 and rows()[0]["image"].shape == (28, 28, 1)


def test_names_give_splits():
    np.savez("mnist.npz", x_train=IMAGES[:15], y_train=LABELS[:15], x_test=IMAGES[15:], y_test=LABELS[15:])
    ok("build mnist.npz -o out")
    assert kinds() == {"image": "image", "y": "class"} and len(open_dataset("out", "test")) == 5


def test_numbered_files_follow_one_another():
    np.save("part9.npy", IMAGES[:15])
    np.save("part10.npy", IMAGES[15:])
    ok("build 'part*.npy' -o out --no-shuffle")
    assert (np.stack([row["image"][:, :, 0] for row in rows()]) == IMAGES).all()


def test_features_with_captions():
    features = np.random.default_rng(0).random((5, 2048))
    captions = [f'एक कुत्ता, "{n}"' for n in range(5)]
    np.save("features.npy", features)
    ok("build features.npy -o out --no-shuffle --join", f"caption={write('captions.txt', chr(10).join(captions))}")
    assert [row["caption"] for row in rows()] == captions
    assert (
        rows()[0]["features"].dtype == np.float64 and (np.stack([row["features"] for row in rows()]) == features).all()
    )
    write("captions.txt", "\n".join(captions[:4]))
    assert "has 4 lines, and the input has 5 rows" in fails("build features.npy -o other --join caption=captions.txt")


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "uint32", "int64", "uint64", "float16", "float32", ">f8", "complex64"]
)
@pytest.mark.parametrize("shape", [(3,), (2, 3, 40, 2)])
@pytest.mark.slow
def test_arrays_keep_their_dtype_and_shape(dtype, shape):
    values = (np.random.default_rng(0).random((4, *shape)) * 100).astype(dtype)
    if values.dtype.kind in "iuf":
        extremes = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
        values.flat[0], values.flat[1] = extremes.max, extremes.min
    np.save("signal.npy", values)
    ok("build signal.npy -o out --no-shuffle")
    for read in (rows(), list(open_dataset("out").to_tf().as_numpy_iterator())):
        assert (
            read[0]["signal"].dtype.name == values.dtype.name
            and (np.stack([row["signal"] for row in read]) == values).all()
        )


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_masks_as_arrays(dtype):
    np.savez("set.npz", images=IMAGES, masks=IMAGES.astype(dtype) % 4)
    ok("build set.npz -o out --resize 14 --no-shuffle")
    assert (np.stack([row["masks"] for row in rows()])[..., 0] == IMAGES[:, 1::2, 1::2] % 4).all()
    assert [column["shape"] for column in manifest()["schema"]] == [[14, 14, 1]] * 2 and kinds()["masks"] == "mask"


def test_a_file_for_each_row():
    for n in range(3):
        save(f"img/{n}.png", flat(n))
        np.save(f"{n}.npy", np.full(5, n, np.float64 if n == 2 else np.float32))
    write("m.csv", "path,vector\n" + "".join(f"img/{n}.png,{n}.npy\n" for n in range(3)))
    ok("build m.csv -o out")
    assert {(row["image"].max(), row["vector"][0], row["vector"].dtype.name) for row in rows()} == {
        (n, n, "float64") for n in range(3)
    }


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_bad_array_files_get_a_message():
    np.save("objects.npy", np.array([Trap()]))
    assert "pickled objects" in fails("build objects.npy -o out") and not Path("unpickled").exists()
    np.savez("uneven.npz", x=IMAGES, y=LABELS[1:])
    assert "x has 20 rows, y has 19 rows" in fails("build uneven.npz -o out")
    np.save("cut.npy", IMAGES)
    write("cut.npy", Path("cut.npy").read_bytes()[:-1])
    assert "truncated" in fails("build cut.npy -o out")
    assert "cannot be read" in fails("build -o out", write("text.npz", "PK is not enough"))
