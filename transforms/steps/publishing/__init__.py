"""From encoded parts to a dataset: cutting shards, removing the old dataset, writing, and the manifest last."""

__all__: list[str] = []
