"""An input's own objects, on their way through the function of --map.

The function gets them as the reader gives them: lists side by side, in pixels of the upright image. That form has no
place for a box's area or its difficulty, so a box that comes back with the same corners gets those again.
"""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ...common.errors import BadRow
from ...records.geometry import Geometry, plan_geometry
from ..images.boxes import View
from ..images.outlines import read_outlines
from . import listed_boxes, runs
from .cells import Embedded
from .fields import ALL_FIELDS, Placing, wanted_fields
from .objects import BOXES, MASKS, Box, Objects, Wanted

Cells = dict[str, Any]
_LEFT_OUT = "your function left it out"


class GivenObjects:
    def __init__(self, cells: Cells, objects: Objects, wanted: Wanted, placed: tuple[View, Geometry] | None) -> None:
        """`placed` is None if the image cannot be read. The boxes are then taken to need no turning."""
        objects.check_all_are_read()
        self._cells, self._objects = cells, objects
        self._boxes = [box for box in objects.boxes if not box.is_unwanted]
        has = {field.name: getattr(wanted, field.name) or any(map(field.is_in, self._boxes)) for field in ALL_FIELDS}
        self._wanted = Wanted(**has | {MASKS: MASKS in cells})
        needs_size = objects.is_relative or self._wanted.masks
        self._are_placed = bool(placed or objects.declared_size or not needs_size)
        size = objects.declared_size or (1, 1)
        view, upright = placed or (View(size, 1), plan_geometry(size, 1, None))
        packed = cells.get(MASKS)
        outlines = read_outlines(packed.data) if isinstance(packed, Embedded) else []
        self._placing = Placing(msgspec.structs.replace(objects, boxes=self._boxes), view, upright, outlines)
        self._lists = self._as_lists()

    def listed_cells(self) -> Cells:
        """The row for the function, which may change it in place."""
        point_names = (
            {listed_boxes.KEYPOINT_NAMES: list(self._objects.point_names)} if self._objects.point_names else {}
        )
        return self._cells | {name: values.copy() for name, values in self._lists.items()} | point_names

    def restored(self, rows: Sequence[Cells]) -> list[Cells]:
        """The function's rows, with their objects as a source gives them. The first lists those that none has."""
        restored, kept = [], set[int | None]()
        for cells in rows:
            if cells.get(BOXES) is None or "labels" not in cells:
                restored.append(cells)
            elif all(self._is_unchanged(name, cells) for name in self._lists):
                kept.update(range(len(self._boxes)))
                restored.append(self._with_objects(cells, self._boxes))
            else:
                places = self._places_of(cells[BOXES])
                kept.update(places)
                restored.append(self._changed(cells, places))
        all_objects = [cells[BOXES] for cells in restored if isinstance(cells.get(BOXES), Objects)]
        if all_objects:
            lost = [box for place, box in enumerate(self._boxes) if place not in kept]
            count = len(self._boxes) - sum(len(objects.boxes) for objects in all_objects)
            all_objects[0].boxes += self._left_out(lost, count)
        return restored

    def _left_out(self, lost: Sequence[Box], count: int) -> list[Box]:
        """A function that also moves the other boxes leaves no way to tell which are gone, but only how many."""
        names = [f"{box.name or f'box {self._boxes.index(box) + 1}'} ({box.label})" for box in lost]
        if len(lost) != count:
            names = ["a box"] * count
        unwanted = [box for box in self._objects.boxes if box.is_unwanted]
        return [*unwanted, *(Box(name=name, fault=_LEFT_OUT, is_unwanted=True) for name in names)]

    def _is_unchanged(self, name: str, cells: Mapping[str, Any]) -> bool:
        with suppress(ValueError):  # The function's lists may be of uneven lengths.
            return name not in cells or np.array_equal(cells[name], self._lists[name])
        return False

    def _with_objects(self, cells: Cells, boxes: list[Box]) -> Cells:
        """The input's own objects, in their own units."""
        others = {
            name: value for name, value in cells.items() if name not in (*self._lists, listed_boxes.KEYPOINT_NAMES)
        }
        masks = {MASKS: self._cells[MASKS]} if self._wanted.masks else {}
        # Several rows may get the same box, and checking a row changes its boxes.
        return others | {BOXES: msgspec.structs.replace(self._objects, boxes=list(map(copy.copy, boxes))), **masks}

    def _places_of(self, returned: Any) -> list[int | None]:
        """For each returned box, the given one that has its corners."""
        waiting: dict[tuple[float, ...], list[int]] = {}
        for place, corners in enumerate(self._lists[BOXES].tolist()):
            waiting.setdefault(tuple(corners), []).append(place)
        try:
            all_corners = np.reshape(np.asarray(returned, np.float64), (-1, 4)).tolist()
        except (TypeError, ValueError):
            return []
        return [same.pop(0) if (same := waiting.get(tuple(corners))) else None for corners in all_corners]

    def _changed(self, cells: Cells, places: Sequence[int | None]) -> Cells:
        known = [place for place in places if place is not None]
        cells = dict(cells)
        if len(known) == len(places):
            # A list that the function has left alone follows the boxes that it has chosen.
            for name in self._lists.keys() - {BOXES}:
                if self._is_unchanged(name, cells) and (name != "labels" or len(known) != len(self._boxes)):
                    cells[name] = np.asarray(self._lists[name])[known]
            shapes = self._lists.keys() - {"labels", "is_crowd"}
            if all(np.array_equal(cells[name], np.asarray(self._lists[name])[known]) for name in shapes - {BOXES}):
                return self._relabelled(cells, known)
        elif self._is_unchanged("is_crowd", cells) and len(places) != len(self._boxes):
            cells["is_crowd"] = [place is not None and self._boxes[place].is_crowd for place in places]
        if not self._are_placed:
            text = "its image cannot be read, so your {--map} function got its boxes without their size"
            raise BadRow.of("boxes-without-size", text)
        changed = listed_boxes.as_objects(cells, self._wanted)
        objects = changed[BOXES]
        assert isinstance(objects, Objects)
        objects.source_id = self._objects.source_id
        for box, place in zip(objects.boxes, places, strict=False):
            box.is_difficult = place is not None and self._boxes[place].is_difficult
        return changed

    def _relabelled(self, cells: Mapping[str, Any], places: Sequence[int]) -> Cells:
        """The function has only chosen among the objects, or changed their classes."""
        labels, crowds = list(cells["labels"]), list(cells["is_crowd"])
        if not len(labels) == len(crowds) == len(places):
            counts = f"{len(places)} boxes, {len(labels)} labels, {len(crowds)} is_crowd"
            raise BadRow.of("object-lists-differ", "the lists of its objects differ in length: {counts}", counts=counts)
        boxes = [
            msgspec.structs.replace(
                self._boxes[place], label=listed_boxes.class_name(label, ()), is_crowd=bool(is_crowd)
            )
            for place, label, is_crowd in zip(places, labels, crowds, strict=True)
        ]
        return self._with_objects(dict(cells), boxes)

    def _as_lists(self) -> dict[str, Any]:
        boxes, placing = self._boxes, self._placing
        extents = [runs.extent(runs.draw(box.runs, placing.view.size)) if box.runs else box.corners for box in boxes]
        corners = placing.upright(np.reshape(extents, (-1, 2, 2)), self._objects.is_relative)
        lists: dict[str, Any] = {
            BOXES: np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1),
            "labels": [str(box.label) for box in boxes],
            "is_crowd": [box.is_crowd for box in boxes],
        }
        for field in wanted_fields(self._wanted._replace(masks=self._wanted.masks and self._are_placed)):
            lists[field.name] = field.listed(placing, lists[BOXES])
        return lists
