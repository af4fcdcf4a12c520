"""Trains on any number of ranks, and resumes from its checkpoint on any other number:

torchrun --nproc-per-node 2 examples/train_torch_ranks.py demo/out checkpoint.pt --stop-at 10
torchrun --nproc-per-node 1 examples/train_torch_ranks.py demo/out checkpoint.pt
"""

import argparse
import os

import torch
import torch.distributed as dist
from shardwright.reader import BatchSampler, collate, open_dataset
from torch import nn
from torch.utils.data import DataLoader

BATCH_SIZE, EPOCHS = 32, 3


def train(folder: str, checkpoint: str, stop_at: int | None) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    data = open_dataset(folder, "train", filenames=True)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 8, 5, stride=2),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(4),
        nn.Flatten(),
        nn.Linear(128, len(data.class_names)),
    )
    optimiser, step = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9), 0
    if os.path.exists(checkpoint):
        saved = torch.load(checkpoint)
        if saved["data"] != data.id:
            raise SystemExit(f"{checkpoint} is from other data. Name the version that it was trained on, as in out@3.")
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        step = saved["step"]  # This number is all that the sampler needs.

    sampler = BatchSampler(
        data, BATCH_SIZE, shard=(rank, ranks), shuffle=True, epochs=EPOCHS, start=step, drop_remainder=True
    )
    shared_model = nn.parallel.DistributedDataParallel(model)
    for batch in DataLoader(data, batch_sampler=sampler, collate_fn=collate, num_workers=1):
        images = torch.from_numpy(batch["image"]).permute(0, 3, 1, 2) / 255
        losses = nn.functional.cross_entropy(shared_model(images), torch.from_numpy(batch["label"]), reduction="sum")
        optimiser.zero_grad()
        (losses * ranks / BATCH_SIZE).backward()  # The ranks' gradients are averaged.
        optimiser.step()
        step += 1
        os.write(1, f"step {step} rank {rank}: {' '.join(batch['filename'])}\n".encode())
        if step == stop_at:
            break

    if rank == 0:
        state = {"data": data.id, "step": step, "model": model.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save(state, f"{checkpoint}.new")
        os.replace(f"{checkpoint}.new", checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder")
    parser.add_argument("checkpoint")
    parser.add_argument("--stop-at", type=int)
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    train(arguments.folder, arguments.checkpoint, arguments.stop_at)
    dist.destroy_process_group()
