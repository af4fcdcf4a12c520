"""`shardwright info`: describing a dataset, or inferring the schema of any TFRecords."""

__all__: list[str] = []
