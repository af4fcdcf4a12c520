"""What is on disk: framing, Example, columns, manifest, index and the TFDS files. Nothing here is public."""

__all__: list[str] = []
