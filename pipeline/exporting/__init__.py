"""`export`: a dataset in another format. `run.py` does the work, and each format has a module."""

__all__: list[str] = []
