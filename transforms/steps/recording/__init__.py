"""Making the record of one row, and its entry in the catalogue. Both matching and encoding need that."""

__all__: list[str] = []
