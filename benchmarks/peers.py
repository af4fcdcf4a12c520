"""What people write instead of Shardwright: python benchmarks/peers.py PEER FOLDER OUT SIZE

Each makes shuffled shards of centre crops at JPEG quality 90, or as PNG from PNGs.
If a folder `masks` lies beside FOLDER, the OpenCV pool also stores a mask for each image.
With SIZE 0, the pools decode files and keep their bytes.
"""

import io
import multiprocessing
import os
import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

SHARDS = 4
QUALITY = 90
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
Item = tuple[str, int]


def listing(folder: str) -> list[Item]:
    classes = sorted(os.listdir(folder))
    items = [
        (f"{folder}/{name}/{file}", label)
        for label, name in enumerate(classes)
        for file in os.listdir(f"{folder}/{name}")
    ]
    random.Random(0).shuffle(items)
    return items


def serialise(tf: Any, data: bytes | tuple[bytes, bytes], path: str, label: int) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    if isinstance(data, tuple):
        data, mask = data
        features["image/segmentation/class/encoded"].bytes_list.value.append(mask)
    features["image/encoded"].bytes_list.value.append(data)
    features["image/filename"].bytes_list.value.append("/".join(path.split("/")[-2:]).encode())
    features["image/class/label"].int64_list.value.append(label)
    return example.SerializeToString()


def write_shards(tf: Any, out: str, items: list[Item], encoded: Any) -> None:
    writers = [tf.io.TFRecordWriter(f"{out}/train-{number:05d}-of-{SHARDS:05d}.tfrecord") for number in range(SHARDS)]
    for number, (item, data) in enumerate(zip(items, encoded, strict=True)):
        writers[number % SHARDS].write(serialise(tf, data, *item))
    for writer in writers:
        writer.close()


def with_opencv(size: int, item: Item) -> bytes | tuple[bytes, bytes]:
    import cv2
    import numpy as np

    cv2.setNumThreads(0)
    data = Path(item[0]).read_bytes()
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    side = min(pixels.shape[:2])
    if not size:
        return data
    top, left = (pixels.shape[0] - side) // 2, (pixels.shape[1] - side) // 2
    small = cv2.resize(pixels[top : top + side, left : left + side], (size, size), interpolation=cv2.INTER_AREA)
    if item[0].endswith(".png"):
        return cv2.imencode(".png", small)[1].tobytes()
    image = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
    root, _, label, name = item[0].rsplit("/", 3)
    mask_path = f"{root}/masks/{label}/{name.rpartition('.')[0]}.png"
    if not os.path.exists(mask_path):
        return image
    mask = cv2.imread(mask_path, cv2.IMREAD_GRAYSCALE)[top : top + side, left : left + side]
    return image, cv2.imencode(".png", cv2.resize(mask, (size, size), interpolation=cv2.INTER_NEAREST))[1].tobytes()


def with_pillow(size: int, item: Item, draft: bool = False) -> bytes:
    from PIL import Image, ImageOps

    data, file = Path(item[0]).read_bytes(), io.BytesIO()
    image = Image.open(io.BytesIO(data))
    if draft:
        image.draft("RGB", (2 * size, 2 * size))
    image.load()
    if not size:
        return data
    ImageOps.exif_transpose(image, in_place=True)
    ImageOps.fit(image if image.mode == "RGB" else image.convert("RGB"), (size, size)).save(
        file, "JPEG", quality=QUALITY
    )
    return file.getvalue()


def with_pydicom(size: int, item: Item) -> bytes:
    import cv2
    import pydicom
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    cv2.setNumThreads(0)
    file = pydicom.dcmread(item[0])
    shown = apply_voi_lut(apply_modality_lut(file.pixel_array, file), file)
    small = cv2.resize(shown, (size, size), interpolation=cv2.INTER_AREA)
    scale = 255 / (2**file.BitsStored - 1)
    return cv2.imencode(".png", cv2.convertScaleAbs(small, alpha=scale, beta=-file.RescaleIntercept * scale))[
        1
    ].tobytes()


def pool(work: Callable[[int, Item], bytes], items: list[Item], out: str, size: int) -> None:
    with multiprocessing.get_context("fork").Pool(CORES) as workers:
        encoded = workers.imap(partial(work, size), items, chunksize=max(min(len(items) // 200, 256), 1))
        import tensorflow as tf  # while the workers are already busy, and only here

        write_shards(tf, out, items, encoded)


def with_tensorflow(path: Any, size: int) -> Any:
    import tensorflow as tf

    pixels = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
    height, width = tf.shape(pixels)[0], tf.shape(pixels)[1]
    side = tf.minimum(height, width)
    square = tf.slice(pixels, [(height - side) // 2, (width - side) // 2, 0], [side, side, 3])
    small = tf.image.resize(square, (size, size), antialias=True)
    return tf.io.encode_jpeg(tf.saturate_cast(tf.round(small), tf.uint8), quality=QUALITY)


def tf_data(items: list[Item], out: str, size: int) -> None:
    import tensorflow as tf

    paths = tf.data.Dataset.from_tensor_slices([path for path, _ in items])
    batches = paths.map(lambda path: with_tensorflow(path, size), tf.data.AUTOTUNE).batch(64).prefetch(2)
    write_shards(tf, out, items, (data for batch in batches.as_numpy_iterator() for data in batch))


def beam_settings(workers: int = CORES) -> tuple[Any, Any]:
    """Beam's own worker processes, one for each core. Their servers listen on every interface while they run."""
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    mode = "multi_processing" if workers > 1 else "in_memory"
    return FnApiRunner(), PipelineOptions(direct_num_workers=workers, direct_running_mode=mode, flags=[])


def encode_eagerly(path: str, size: int, compiled: dict[int, Any] = {}) -> bytes:  # noqa: B006
    import tensorflow as tf

    if size not in compiled:
        compiled[size] = tf.function(
            partial(with_tensorflow, size=size), input_signature=[tf.TensorSpec((), tf.string)]
        )
    return compiled[size](path).numpy()


def textbook_beam(items: list[Item], out: str, size: int) -> None:
    import apache_beam as beam

    def to_example(item: Item) -> bytes:
        import tensorflow as tf

        return serialise(tf, encode_eagerly(item[0], size), *item)

    with beam.Pipeline(*beam_settings()) as pipeline:
        records = pipeline | beam.Create(items) | beam.Map(to_example)
        records | beam.io.WriteToTFRecord(f"{out}/train", file_name_suffix=".tfrecord", num_shards=SHARDS)


def tfds_beam(items: list[Item], out: str, size: int) -> None:
    import apache_beam as beam
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True

    def to_example(item: Item) -> tuple[str, dict[str, Any]]:
        name = "/".join(item[0].split("/")[-2:])
        image = io.BytesIO(encode_eagerly(item[0], size))
        return name, {"image/encoded": image, "image/filename": name, "image/class/label": item[1]}

    class Photos(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self) -> Any:
            features = {
                "image/encoded": tfds.features.Image(encoding_format="jpeg"),
                "image/filename": tfds.features.Text(),
                "image/class/label": tfds.features.ClassLabel(num_classes=1 + max(label for _, label in items)),
            }
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, _: Any) -> Any:
            return {"train": self._generate_examples()}

        def _generate_examples(self) -> Any:
            return beam.Create(items) | beam.Map(to_example)

    # With several workers, Beam's runner loses elements of a graph that is shaped like TFDS's, even without TFDS.
    runner, options = beam_settings(workers=1)
    config = tfds.download.DownloadConfig(
        beam_runner=runner, beam_options=options, num_shards=SHARDS, try_download_gcs=False
    )
    Photos(data_dir=out).download_and_prepare(download_config=config)


def with_our_kernel(size: int, item: Item) -> None:
    from shardwright.records.geometry import Resize
    from shardwright.transforms.images import kernel

    settings = kernel.PictureSettings(resize=Resize((size, size), "crop", upscale=True))
    kernel.store_image(Path(item[0]).read_bytes(), settings)


def kernel_alone(items: list[Item], out: str, size: int) -> None:
    """It writes nothing, so no build that uses this kernel can be faster."""
    with multiprocessing.Pool(CORES) as workers:
        workers.map(partial(with_our_kernel, size), items, chunksize=64)


PEERS: dict[str, Callable[[list[Item], str, int], None]] = {
    "opencv": partial(pool, with_opencv),
    "kernel": kernel_alone,
    "pillow": partial(pool, with_pillow),
    "pillow-draft": partial(pool, partial(with_pillow, draft=True)),
    "pydicom": partial(pool, with_pydicom),
    "tf.data": tf_data,
    "beam": textbook_beam,
    "tfds": tfds_beam,
}

if __name__ == "__main__":
    peer, source, target, side = sys.argv[1:]
    os.makedirs(target)
    PEERS[peer](listing(source), target, int(side))
