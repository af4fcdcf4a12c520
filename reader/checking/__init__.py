"""`shardwright verify`: finding TFRecord files, and checking every record of them."""

__all__: list[str] = []
