"""--join: adding columns to an input from files, from a table, or by position.

`opening` tells which of the three a join is. The first two match by the image's name, through `name_index`.
"""

__all__: list[str] = []
