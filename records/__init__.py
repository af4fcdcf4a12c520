"""What is on disk: framing, Example, schema, manifest, index and storage. Nothing here is public."""

__all__: list[str] = []
