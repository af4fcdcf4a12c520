"""What can be settled only when every row is known: the label map, the splits, and the order of the rows."""

__all__: list[str] = []
