"""From surveyed rows to parts of finished records.

`order` deals the rows into parts. `encode` copies the records that an update leaves unchanged, and has `part_file` make
the others, unless an earlier run has.
"""

__all__: list[str] = []
