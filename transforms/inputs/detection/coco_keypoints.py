"""What a COCO file's categories say of their keypoints."""

from collections.abc import Mapping, Sequence

import msgspec

from ....common.text import quoted
from ....records import skeleton as skeletons
from ....records.skeleton import Pairs, Skeleton
from ..text_files import TextFile
from .coco_json import entries, id_of


class _Category(msgspec.Struct):
    keypoints: list[str | int] | None = None
    skeleton: Pairs | None = None


def read_skeleton(
    file: TextFile, categories: Sequence[Mapping[str, object]]
) -> tuple[Skeleton | None, dict[str, tuple[str, ...]]]:
    """The points of all categories together, and the names of each one's own by its id."""
    by_id = {}
    for entry in categories:
        what = f"the category {quoted(entry.get('name'))}"
        try:
            category = msgspec.convert(entry, _Category, strict=False)
        except msgspec.ValidationError as error:
            raise file.error(f"{what} does not list keypoints as COCO does ({error}). Mend it.") from None
        if not category.keypoints:
            continue
        edges = category.skeleton or ()
        first = 0 if any(0 in edge for edge in edges) else 1  # COCO counts from 1, and some tools from 0.
        names = (str(name).strip() for name in category.keypoints)
        skeleton = skeletons.named(names, tuple((one - first, other - first) for one, other in edges))
        if problem := skeleton.problem():
            raise file.error(f"{what} cannot be used: {problem}. Mend it.")
        by_id[id_of(entry.get("id"))] = skeleton
    if by_id:
        return skeletons.union(list(by_id.values())), {key: each.names for key, each in by_id.items()}
    lists = (each.get("keypoints") for each in entries(file, "annotations"))
    return next((Skeleton(len(each) // 3) for each in lists if isinstance(each, list) and len(each) >= 3), None), {}
