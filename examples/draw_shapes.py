"""Draws a small labelled image set: python examples/draw_shapes.py FOLDER"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SHAPES = ("circle", "square", "triangle")
IMAGES_PER_SHAPE = {"train": 100, "val": 20}


def draw(shape: str, chance: random.Random) -> Image.Image:
    width, height = chance.randint(96, 160), chance.randint(96, 160)
    image = Image.new("RGB", (width, height), tuple(chance.randint(10, 70) for _ in range(3)))
    colour = tuple(chance.randint(150, 255) for _ in range(3))
    radius = min(width, height) * chance.uniform(0.28, 0.4)
    x, y = width / 2 + chance.uniform(-6, 6), height / 2 + chance.uniform(-6, 6)
    if shape == "circle":
        ImageDraw.Draw(image).circle((x, y), radius, colour)
    else:
        ImageDraw.Draw(image).regular_polygon((x, y, radius), 4 if shape == "square" else 3, fill=colour)
    return image


def draw_all(root: Path) -> None:
    chance = random.Random(0)
    for split, count in IMAGES_PER_SHAPE.items():
        for shape in SHAPES:
            (root / split / shape).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                draw(shape, chance).save(root / split / shape / f"{number:03d}.jpg", quality=90)


if __name__ == "__main__":
    draw_all(Path(sys.argv[1]))
