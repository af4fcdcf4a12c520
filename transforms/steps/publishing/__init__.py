"""From encoded parts to a dataset: listing duplicates, cutting and writing shards, and the commit last."""

__all__: list[str] = []
