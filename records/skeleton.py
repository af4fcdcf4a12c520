"""What the keypoints of a dataset mean."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Pairs = tuple[tuple[int, int], ...]
MOST_POINTS = 10_000
_LEFT = re.compile(r"left|(?<![a-z])l(?![a-z])", re.IGNORECASE)
_RIGHT_BY_LEFT = {"left": "right", "l": "r"}


@dataclass(frozen=True)
class Skeleton:
    """Each object has `count` points, in the order of `names`. Pairs hold places in that order, from 0."""

    count: int
    names: tuple[str, ...] = ()  # It is empty where the annotations give none.
    edges: Pairs = ()  # The points that a drawing joins.
    flip_pairs: Pairs = ()  # The points that swap places when an image is mirrored.

    def problem(self) -> str | None:
        if not 0 < self.count <= MOST_POINTS:
            return f"an object can have from 1 to {MOST_POINTS:,} keypoints, and not {self.count:,}"
        if self.names and not len(self.names) == len(set(self.names)) == self.count:
            return "its keypoints do not each have a name of their own"
        if not all(0 <= place < self.count for pair in (*self.edges, *self.flip_pairs) for place in pair):
            return f"its skeleton joins a point that is not among its {self.count:,} keypoints"
        paired = [place for pair in self.flip_pairs for place in pair]
        if len(set(paired)) < len(paired):
            return "its flip pairs disagree, giving one point two partners"
        return None


def named(names: Iterable[str], edges: Pairs = ()) -> Skeleton:
    """Points whose names differ only in left and right, or in L and R, are flip pairs."""
    listed = tuple(names)
    places = {name.lower(): place for place, name in enumerate(listed)}
    mirrored = {place: _LEFT.sub(lambda side: _RIGHT_BY_LEFT[side[0]], name) for name, place in places.items()}
    pairs = tuple((place, places[other]) for place, other in mirrored.items() if places.get(other, place) != place)
    return Skeleton(len(listed), listed, edges, pairs)


def union(skeletons: Sequence[Skeleton]) -> Skeleton | None:
    """Points with one name are one point. Returns None if points without names cannot be matched by their number."""
    names = tuple(dict.fromkeys(name for each in skeletons for name in each.names))
    count = len(names) or skeletons[0].count
    if any(not each.names and each.count != count for each in skeletons):
        return None
    place_by_name = {name: place for place, name in enumerate(names)}
    edges: dict[frozenset[int], tuple[int, int]] = {}
    flip_pairs: dict[frozenset[int], tuple[int, int]] = {}
    for each in dict.fromkeys(skeletons):
        places = [place_by_name[name] for name in each.names] or range(count)
        for own, joined in ((each.edges, edges), (each.flip_pairs, flip_pairs)):
            for one, other in own:
                joined.setdefault(frozenset((places[one], places[other])), (places[one], places[other]))
    return Skeleton(count, names, tuple(edges.values()), tuple(flip_pairs.values()))
