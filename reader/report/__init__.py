"""`shardwright report`: one HTML page that shows a dataset."""

__all__: list[str] = []
