"""Trains a small classifier with PyTorch: python examples/train_torch.py demo/out"""

import sys
from typing import Any

import torch
from shardwright.reader import open_dataset
from torch import nn
from torch.utils.data import DataLoader


def to_tensors(row: dict[str, Any]) -> tuple[torch.Tensor, int]:
    return torch.from_numpy(row["image"]).permute(2, 0, 1) / 255, int(row["label"])


def train(folder: str, epochs: int = 12) -> float:
    training = open_dataset(folder, "train", transform=to_tensors)
    validation = open_dataset(folder, "val", transform=to_tensors)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 8, 5, stride=2),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.LazyLinear(len(training.class_names)),
    )
    # Rare classes weigh more.
    loss = nn.CrossEntropyLoss(weight=1 / torch.tensor(training.class_counts).clamp(min=1))
    optimiser = torch.optim.Adam(model.parameters())
    batches = DataLoader(training, batch_size=16, shuffle=True, num_workers=2, persistent_workers=True)
    for _ in range(epochs):
        for images, labels in batches:
            optimiser.zero_grad()
            loss(model(images), labels).backward()
            optimiser.step()
    with torch.no_grad():
        right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in DataLoader(validation, 64))
    return right / len(validation)


if __name__ == "__main__":
    print(f"Validation accuracy: {train(sys.argv[1]):.0%}")
