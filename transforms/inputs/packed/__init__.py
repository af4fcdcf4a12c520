"""Files that hold many rows with their pixels: arrays, WebDataset tars, TFRecords, and datasets of ours."""

__all__: list[str] = []
