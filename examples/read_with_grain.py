"""Reads shuffled batches with Grain, as a JAX training loop would: python examples/read_with_grain.py demo/out

A checkpoint of Grain's DataLoader names its data, so it is refused once the dataset has other records.
"""

import sys
from typing import Any

import grain
from shardwright.reader import open_dataset


def scaled(row: dict[str, Any]) -> dict[str, Any]:
    return {"image": row["image"].astype("float32") / 255, "label": row["label"]}


def batches(folder: str, batch_size: int = 16, epochs: int = 2) -> grain.DataLoader:
    source = open_dataset(folder, "train", transform=scaled)
    sampler = grain.samplers.IndexSampler(len(source), shuffle=True, seed=0, num_epochs=epochs)
    return grain.DataLoader(data_source=source, sampler=sampler, operations=[grain.transforms.Batch(batch_size)])


if __name__ == "__main__":
    labels = [label for batch in batches(sys.argv[1]) for label in batch["label"]]
    print(f"Read {len(labels)} records.")
