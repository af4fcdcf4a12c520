"""From the shapes in a LabelMe file to objects."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from PIL import Image, ImageDraw

from ....common.errors import BadRow
from ....common.text import quoted
from ....records import png
from ...core import names
from ...core.objects import Box
from ...images.decode import check_size, opened
from ...images.outlines import Outline
from . import rows
from .rows import ImageAnnotation

# LabelMe's own masks have these sizes, in pixels.
_POINT_RADIUS = 5
_LINE_WIDTH = 10
_CIRCLE_POINTS = 64
IGNORED = "__ignore__"
_POLYGONS = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[_Coordinate, _Coordinate]]
    shape_type: str | None = None  # The first versions had only polygons.
    group_id: int | str | None = None
    mask: str | None = None
    difficult: bool | None = None  # X-AnyLabeling has this.

    @property
    def name(self) -> str:
        return names.composed(str(self.label).strip())

    @property
    def is_point(self) -> bool:
        return self.shape_type == "point" and len(self.points) == 1


@dataclass
class _Object:
    box: Box
    shapes: list[Shape]
    keypoints: dict[str, tuple[float, float, int]] = field(default_factory=dict)


def read_shapes(entries: Sequence[Any]) -> dict[int, Shape | str]:
    """Each shape by its number, or else why it cannot be read."""
    shapes: dict[int, Shape | str] = {}
    for number, entry in enumerate(entries, 1):
        try:
            shapes[number] = msgspec.convert(entry, Shape, strict=False)
        except msgspec.ValidationError as error:
            shapes[number] = f"it is not a shape as LabelMe writes one ({error})"
    return shapes


def add_objects(entries: Sequence[Any], into: ImageAnnotation) -> None:
    """Shapes with one label and one group id are one object. A point in an object's group is its keypoint."""
    shapes = read_shapes(entries)
    drawn_groups = {each.group_id for each in shapes.values() if isinstance(each, Shape) and not each.is_point} - {None}
    objects: dict[object, _Object] = {}
    keypoints: dict[int, Shape] = {}
    for number, shape in shapes.items():
        if isinstance(shape, str):
            objects[number] = _Object(Box(name=f"shape {number}", fault=shape), [])
        elif shape.is_point and (into.wanted.keypoints or shape.group_id in drawn_groups):
            keypoints[number] = shape
        else:
            key = number if shape.group_id is None else (shape.name, shape.group_id)
            objects.setdefault(key, _Object(Box(shape.name, name=f"shape {number}"), [])).shapes.append(shape)
    for each in objects.values():
        _measure(each)
    found = _with_keypoints(list(objects.values()), keypoints)
    if into.wanted.keypoints:
        into.objects.point_names = tuple(dict.fromkeys(name for each in found for name in each.keypoints))
    for each in found:
        _add(each, into)


def _measure(found: _Object) -> None:
    box = found.box
    try:
        polygons = [polygon for shape in found.shapes for polygon in _polygons(shape)]
    except ValueError as error:
        box.fault = str(error)
        return
    if polygons:
        box.corners = rows.read_box("", rows.extent_of(polygons), "xyxy", "").corners
    box.is_difficult = any(shape.difficult for shape in found.shapes if not shape.is_point)
    if box.label == IGNORED:
        box.fault, box.is_unwanted = "it marks a region to ignore", True


def _with_keypoints(objects: Sequence[_Object], points: dict[int, Shape]) -> list[_Object]:
    """A point without a group belongs to the one object around it. Points with no object at all make one."""
    drawn = [each for each in objects if each.shapes and each.box.label != IGNORED]
    all_are_read = all(each.shapes for each in objects)  # Otherwise a point's object may be the one that is not.
    of_points: dict[object, _Object] = {}
    strays = []
    by_group: dict[object, list[_Object]] = {}
    for each in drawn:
        by_group.setdefault(each.shapes[0].group_id, []).append(each)
    lefts, tops, rights, bottoms = np.reshape([each.box.corners for each in drawn], (-1, 4)).T.copy()
    for number, point in points.items():
        x, y = point.points[0]
        if point.group_id is None:
            around = np.flatnonzero((lefts <= x) & (x <= rights) & (tops <= y) & (y <= bottoms))
            owners = [drawn[place] for place in around]
        else:
            owners = by_group.get(point.group_id, [])
        if not owners and all_are_read and (point.group_id is not None or not drawn):
            owners = [of_points.setdefault(point.group_id, _Object(Box(rows.ONLY_CLASS, name=f"shape {number}"), []))]
            owners[0].shapes.append(point)
        if len(owners) != 1:
            fault = f"it is a point of {len(owners)} objects; give it a group id that only its own object has"
            strays.append(_Object(Box(point.name, name=f"shape {number}", fault=fault), []))
        elif point.name in owners[0].keypoints:
            fault = f"its object has a point {quoted(point.name)} already; give each object a group id"
            strays.append(_Object(Box(point.name, name=f"shape {number}", fault=fault), []))
        else:
            owners[0].keypoints[point.name] = x, y, 1 if point.difficult else 2
    for each in of_points.values():
        _measure(each)
    return [*objects, *of_points.values(), *strays]


def _add(found: _Object, into: ImageAnnotation) -> None:
    box, shapes = found.box, found.shapes
    if box.fault:
        # The label of a stray point, or of a region to ignore, is no class.
        into.add(
            Box(
                name=f"{box.name} ({box.label})" if box.label else box.name,
                fault=box.fault,
                is_unwanted=box.is_unwanted,
            )
        )
        return
    if found.keypoints:
        point_names = into.objects.point_names or found.keypoints
        into.add_points(box, keypoints=[found.keypoints.get(name, (0, 0, 0)) for name in point_names])
    kind = shapes[0].shape_type or "polygon"
    has_four_corners = len(shapes) == 1 and kind in _POLYGONS and len(shapes[0].points) == 4
    if has_four_corners and (into.wanted.corners or kind not in ("polygon", "rectangle")):
        into.add_points(box, corners=shapes[0].points)
    if not into.wanted.masks:
        if not box.oriented and any(shape.shape_type not in ("rectangle", "point") for shape in shapes):
            into.topics.append(rows.OUTLINES_LEFT_OUT)
        into.add(box)
    elif all(shape.shape_type != "mask" for shape in shapes):
        into.add(box, Outline([polygon for shape in shapes for polygon in _polygons(shape)]))
    else:
        try:
            into.add(box, _painted(shapes, into.objects.declared_size))
        except (BadRow, ValueError) as error:
            box.fault = f"its mask cannot be read: {error}"
            into.add(box)


def _polygons(shape: Shape) -> list[list[float]]:
    """For a mask, this is the rectangle in which it lies. Raises ValueError for a shape that cannot be drawn."""
    kind, points = shape.shape_type or "polygon", shape.points
    if kind in ("rectangle", "mask") and len(points) == 2:
        (left, top), (right, bottom) = points
        if kind == "mask":  # Its points are its first pixel and its last.
            left, top, right, bottom = int(left), int(top), int(right) + 1, int(bottom) + 1
        return [[left, top, right, top, right, bottom, left, bottom]]
    if kind in _POLYGONS and len(points) >= 3:
        return [[value for point in points for value in point]]
    if kind == "circle" and len(points) == 2:
        return [_circle(points[0], math.dist(*points))]
    if shape.is_point:
        return [_circle(points[0], _POINT_RADIUS)]
    if kind in ("line", "linestrip") and len(points) >= 2:
        return [_thick_line(complex(*start), complex(*end)) for start, end in pairwise(points)]
    raise ValueError(f"a {quoted(kind)} of {len(points)} points is not a shape that LabelMe draws")


def _circle(centre: tuple[float, float], radius: float) -> list[float]:
    angles = (2 * math.pi * step / _CIRCLE_POINTS for step in range(_CIRCLE_POINTS))
    points = ((centre[0] + radius * math.cos(angle), centre[1] + radius * math.sin(angle)) for angle in angles)
    return [value for point in points for value in point]


def _thick_line(start: complex, end: complex) -> list[float]:
    across = (end - start) / (abs(end - start) or 1) * 1j * _LINE_WIDTH / 2
    corners = (start - across, end - across, end + across, start + across)
    return [value for corner in corners for value in (corner.real, corner.imag)]


def _painted(shapes: Sequence[Shape], size: tuple[int, int] | None) -> Outline:
    """A mask shape holds a small PNG, which is pasted at its place."""
    if size is None:
        raise ValueError("the file lacks imageWidth and imageHeight")
    check_size(size)
    canvas = Image.new("L", size)
    for shape in shapes:
        if shape.shape_type == "mask":
            with opened(base64.b64decode(shape.mask or "")) as image:
                patch = image.convert("L").point(lambda value: 255 if value else 0)
            left, top = int(shape.points[0][0]), int(shape.points[0][1])
            canvas.paste(1, (left, top), patch)
        else:
            for polygon in _polygons(shape):
                ImageDraw.Draw(canvas).polygon(polygon, 1)
    return Outline(png=png.encode_object(size, 0, 0, np.asarray(canvas)))
