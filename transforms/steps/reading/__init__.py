"""From the inputs, or from a PCollection, to batches of checked rows in the work folder."""

__all__: list[str] = []
