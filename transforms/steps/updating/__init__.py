"""Knowing an image again by its content, for --update and for duplicates.

Each record has an entry in the catalogue (`entries`). An update reads the old entries (`old_records`), brings them
together with the new rows (`partitions`), and decides which record belongs to which row (`pairing`).
"""

__all__: list[str] = []
