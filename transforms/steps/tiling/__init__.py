"""--tile.

`tile_rows` turns each checked row into one for each tile, from the image's header alone, and `objects` deals out its
objects. A scene's rows stay together while they are encoded, so that `scenes` decodes it once. `shuffle` then mixes the
finished records.
"""

__all__: list[str] = []
