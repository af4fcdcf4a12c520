"""Knowing an image again by its content, for --update and --duplicates drop.

An update reads the old catalogue (`old_records`), brings its entries together with the keys of the new rows
(`partitions`), and decides which record belongs to which row (`pairing`).
"""

__all__: list[str] = []
