"""Making the record of one row, and its entry in the catalogue. Matching tries rows with this, and encoding keeps them."""

__all__: list[str] = []
