"""Maps each top-level source folder into the one namespace, `shardwright`."""

from setuptools import setup

FOLDERS = ["launch", "pipeline", "transforms", "reader", "records"]
SUBPACKAGES = ["transforms.images", "transforms.sources"]

setup(
    packages=[f"shardwright.{name}" for name in FOLDERS + SUBPACKAGES],
    package_dir={f"shardwright.{folder}": folder for folder in FOLDERS},
    package_data={f"shardwright.{folder}": ["py.typed"] for folder in FOLDERS},
)
