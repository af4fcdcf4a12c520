"""Maps each top-level source folder into the one namespace, `shardwright`."""

from setuptools import find_packages, setup

FOLDERS = ["launch", "pipeline", "transforms", "reader", "records", "common"]

packages = find_packages(include=[*FOLDERS, *(f"{folder}.*" for folder in FOLDERS)])
setup(
    packages=[f"shardwright.{name}" for name in packages],
    package_dir={f"shardwright.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.html"]},
)
