"""Stores an embedding beside each image, with Beam's RunInference: python examples/embed_with_beam.py photos out

It needs PyTorch and timm, which downloads ResNet-18 from Hugging Face. Any further arguments are Beam's.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import timm
import torch
from apache_beam.ml.inference.base import KeyedModelHandler, ModelHandler, RunInference
from apache_beam.options.pipeline_options import PipelineOptions
from PIL import Image
from shardwright.pipeline import BadRow, ReadInputs, WriteDataset

MODEL, SIDE = "resnet18.a1_in1k", 224


class Embedder(ModelHandler):
    def load_model(self) -> Any:
        return timm.create_model(MODEL, pretrained=True, num_classes=0).eval()

    def run_inference(
        self, batch: Sequence[np.ndarray], model: Any, inference_args: Any = None
    ) -> Iterable[np.ndarray]:
        mean, std = (torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))
        images = (torch.from_numpy(np.stack(batch)) / 255 - mean) / std
        with torch.no_grad():
            return list(model(images.permute(0, 3, 1, 2)).numpy())


def with_pixels(row: dict[str, Any]) -> Any:
    try:
        pixels = row["image"].pixels()
    except BadRow:
        return beam.pvalue.TaggedOutput("bad", row)  # The row now knows its problem, and becomes a reject.
    return row, np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE)))


def embed(source: str, output: str, beam_args: Sequence[str]) -> None:
    with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *beam_args])) as pipeline:
        read = pipeline | ReadInputs(source) | beam.Map(with_pixels).with_outputs("bad", main="good")
        embedded = read.good | RunInference(KeyedModelHandler(Embedder()))
        rows = embedded | beam.MapTuple(lambda row, embedding: {**row, "embedding": embedding})
        (
            (rows, read.bad)
            | beam.Flatten()
            | WriteDataset(output, like=source, schema={"embedding": "array"}, max_bad="10%")
        )


if __name__ == "__main__":
    embed(sys.argv[1], sys.argv[2], sys.argv[3:])
