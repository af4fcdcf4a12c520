"""Trains a toy detector with PyTorch, on a dataset of boxes that was resized: python examples/train_torch_boxes.py out

For each cell of a grid, it learns the class of the box whose centre lies there, and that box's size.
"""

import sys

import torch
from shardwright.reader import collate, open_dataset
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader


def loss_of(output: torch.Tensor, boxes: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """For each cell, `output` has a width, a height, a score for the background, and one for each class."""
    image, place = torch.nonzero(labels >= 0, as_tuple=True)  # collate pads the labels with -1.
    x, y, width, height = boxes[image, place].T
    row, column = (y * output.shape[2]).long(), (x * output.shape[3]).long()
    classes = torch.zeros_like(output[:, 0], dtype=torch.long)
    classes[image, row, column] = labels[image, place] + 1
    size_errors = (output[image, :2, row, column] - torch.stack([width, height], 1)).abs()
    return functional.cross_entropy(output[:, 2:], classes) + size_errors.sum() / max(len(image), 1)


def train(folder: str, epochs: int = 20) -> list[float]:
    dataset = open_dataset(folder, "train", columns=["image", "boxes", "labels"], box_format="rel_center_xywh")
    batches = DataLoader(dataset, 4, shuffle=True, num_workers=2, persistent_workers=True, collate_fn=collate)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 4, stride=4),
        nn.ReLU(),
        nn.Conv2d(16, 32, 4, stride=4),
        nn.ReLU(),
        nn.Conv2d(32, 3 + len(dataset.class_names), 3, padding=1),
    )
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    losses = []
    for _ in range(epochs):
        for batch in batches:
            images, boxes, labels = (torch.from_numpy(batch[key]) for key in ("image", "boxes", "labels"))
            loss = loss_of(model(images.permute(0, 3, 1, 2) / 255), boxes, labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    return losses


if __name__ == "__main__":
    first, *_, last = train(sys.argv[1])
    print(f"The loss went from {first:.2f} to {last:.2f}.")
