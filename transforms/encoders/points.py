"""Which points the boxes of a dataset get: keypoints, oriented corners, or neither."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...common.errors import BadRow, ShardwrightError
from ...common.text import some_of
from ...records import skeleton as skeletons
from ...records.columns.points import with_points
from ...records.skeleton import Skeleton
from ..core.encoder import ColumnSample
from ..core.inputs import Input
from ..core.objects import Objects
from ..core.options import Options
from .boxes import BoxesEncoder, read_objects


def with_wanted_points(encoder: BoxesEncoder, sample: ColumnSample, options: Options) -> BoxesEncoder:
    """A dataset or an export keeps its points without being asked."""
    objects_by_input: dict[int, tuple[Input, list[Objects]]] = {}
    for item in sample.values:
        own = objects_by_input.setdefault(id(item.input), (item.input, []))[1]
        if options.keypoints:
            with suppress(BadRow):
                own.append(read_objects(item.value))
    found = list(filter(None, (_skeleton_of(*each) for each in objects_by_input.values())))
    has_corners = options.oriented_boxes or any(each.info.has_corners for each, _ in objects_by_input.values())
    if options.keypoints and not found:
        raise ShardwrightError.of(
            "keypoints-not-found",
            "{--keypoints} found no object with keypoints among the first rows.",
            "Name the annotations that have them, or leave it out."
            if sample.has_rows
            else "Give WriteDataset like= or sample=.",
        )
    skeleton = skeletons.union(found) if found else None
    if found and not skeleton:
        raise ShardwrightError.of(
            "keypoint-counts-differ",
            "the inputs have {counts} keypoints for an object, and not all name them, so they cannot be matched.",
            "Build them into separate datasets.",
            counts=some_of(dict.fromkeys(str(each.count) for each in found)),
        )
    if skeleton and (problem := skeleton.problem()):
        raise ShardwrightError.of(
            "skeleton-unusable", "the skeleton cannot be used: {problem}.", "Mend the annotations.", problem=problem
        )
    return replace(encoder, column=with_points(encoder.column, skeleton, has_corners))


def _skeleton_of(source: Input, sampled: Sequence[Objects]) -> Skeleton | None:
    """What the input states counts, unless a function gives other points."""
    stated = source.info.skeleton
    if stated and not source.function:
        return stated
    names = tuple(dict.fromkeys(name for objects in sampled for name in objects.point_names))
    counts = Counter(len(box.keypoints) // 3 for objects in sampled for box in objects.boxes if box.keypoints)
    seen = skeletons.named(names) if names else Skeleton(counts.most_common(1)[0][0]) if counts else None
    is_as_stated = stated and (not seen or (seen.count == stated.count and seen.names in ((), stated.names)))
    return stated if is_as_stated else seen
