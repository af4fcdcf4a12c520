"""What a COCO file's categories say of their keypoints."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec

from ....common.messages import Message
from ....common.text import quoted
from ....records import skeleton as skeletons
from ....records.skeleton import Pairs, Skeleton
from ...core.notes import Note
from ..text_files import TextFile
from .coco_json import entries, id_of

_EDGES_LEFT_OUT = Message.note(
    "edges-left-out",
    "{count:edge is|edges are} left out of the skeleton, for joining a point that it lacks",
    "check the category's `skeleton`",
)
_MORE_POINTS = Message.note(
    "more-points-left-out",
    "{count:key holds|keys hold} further points, which are left out",
    "to store those points, move them into `keypoints`",
)
_NAMED_FOR_POINTS = re.compile("kpt|keypoint|landmark|joint", re.IGNORECASE)
_ANNOTATIONS_SAMPLED = 1000


class _Category(msgspec.Struct):
    keypoints: list[str | int] | None = None
    skeleton: Pairs | None = None


def read_skeleton(
    file: TextFile, categories: Sequence[Mapping[str, object]], notes: list[Note]
) -> tuple[Skeleton | None, dict[str, tuple[str, ...]]]:
    """The points of all categories together, and the names of each one's own by its id."""
    notes += (Note(_MORE_POINTS, key) for key in _other_keys_with_points(file))
    by_id = {}
    for entry in categories:
        what = f"the category {quoted(entry.get('name'))}"
        try:
            category = msgspec.convert(entry, _Category, strict=False)
        except msgspec.ValidationError as error:
            raise file.error(f"{what} does not list keypoints as COCO does ({error}). Mend it.") from None
        if not category.keypoints:
            continue
        written = category.skeleton or ()
        first = 0 if any(0 in edge for edge in written) else 1  # COCO counts from 1, and some tools from 0.
        places = range(first, first + len(category.keypoints))
        edges = [edge for edge in written if edge[0] in places and edge[1] in places]
        notes += (Note(_EDGES_LEFT_OUT, f"{edge[0]} to {edge[1]}") for edge in written if edge not in edges)
        names = (str(name).strip() for name in category.keypoints)
        skeleton = skeletons.named(names, tuple((one - first, other - first) for one, other in edges))
        if problem := skeleton.problem():
            raise file.error(f"{what} cannot be used: {problem}. Mend it.")
        by_id[id_of(entry.get("id"))] = skeleton
    if by_id:
        return skeletons.union(list(by_id.values())), {key: each.names for key, each in by_id.items()}
    lists = (each.get("keypoints") for each in entries(file, "annotations"))
    return next((Skeleton(len(each) // 3) for each in lists if isinstance(each, list) and len(each) >= 3), None), {}


def _other_keys_with_points(file: TextFile) -> list[str]:
    """COCO-WholeBody has those of hands, faces and feet in keys of their own."""
    first = islice(entries(file, "annotations"), _ANNOTATIONS_SAMPLED)
    keys = {key for each in first for key, value in each.items() if isinstance(value, list) and value}
    return sorted(filter(_NAMED_FOR_POINTS.search, keys - {"keypoints"}))
