"""label_map.pbtxt, from which the Object Detection API reads the classes of boxes."""

from collections.abc import Sequence

from google.protobuf import text_encoding

LABEL_MAP = "label_map.pbtxt"


def label_map(classes: Sequence[str]) -> bytes:
    items = (
        f'item {{\n  id: {class_id}\n  name: "{text_encoding.CEscape(name, as_utf8=True)}"\n}}\n'
        for class_id, name in enumerate(classes, 1)
    )
    return "".join(items).encode()
