"""Finding the looks that differ in few bits, without comparing every pair.

Looks are sorted by a few of their bytes, many times over, and each is compared only with its neighbours in that order.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ...core.cells import Array
from ...images.looks import BLANK, LOOK_BYTES, MIRROR

_MOST_DIFFERING_BITS = 31
_SHARED_BITS = 24  # Two looks are compared only if their keys start with this many equal bits.
_NEIGHBOURS = 8  # Frames of a video would otherwise make the work quadratic.
_STRIDES = (7, 13)  # With each byte to start from, each gives one way to pick the eight bytes of a key.
_PAIRS_AT_ONCE = 1 << 17
_BITS_IN_A_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(axis=1, dtype=np.uint8)


def find_groups(looks_by_content: Mapping[str, str]) -> dict[str, str]:
    """For each content that looks like another, the least content of its group. Order makes no difference."""
    contents = sorted(content for content, look in looks_by_content.items() if look not in ("", BLANK))
    leaders = group_leaders(as_array(looks_by_content[content] for content in contents))
    in_groups = np.flatnonzero(np.bincount(leaders, minlength=1)[leaders] > 1)
    return {contents[index]: contents[leaders[index]] for index in in_groups}


def as_array(looks: Iterable[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(looks)), np.uint8).reshape(-1, LOOK_BYTES)


def group_leaders(looks: Array) -> Array:
    """For each look, the lowest index in its group. Two that each resemble a third are in one group."""
    leaders = np.arange(len(looks))
    by_byte = np.ascontiguousarray(looks.T)
    for stride in _STRIDES:
        for first in range(LOOK_BYTES):
            picked = (first + stride * np.arange(8)) % LOOK_BYTES
            keys = np.ascontiguousarray(by_byte[picked].T).view(">u8").ravel().astype(np.uint64)
            keys = np.minimum(keys, keys ^ MIRROR[picked].view(">u8").astype(np.uint64))
            leaders = _join_neighbours(looks, keys, leaders)
    return leaders


def _join_neighbours(looks: Array, keys: Array, leaders: Array) -> Array:
    # The index takes the place of each key's last bits. That settles ties, and sorting is then several times as quick.
    index_bits = np.uint64(len(keys).bit_length())
    keys = np.sort(keys >> index_bits << index_bits | np.arange(len(keys), dtype=np.uint64))
    order = (keys - (keys >> index_bits << index_bits)).astype(np.intp)
    starts = keys >> np.uint64(64 - _SHARED_BITS)
    places = np.arange(len(keys))
    for distance in range(1, _NEIGHBOURS + 1):
        places = places[places + distance < len(keys)]
        places = places[starts[places] == starts[places + distance]]
        ones, others = order[places], order[places + distance]
        are_apart = leaders[ones] != leaders[others]
        ones, others = ones[are_apart], others[are_apart]
        are_alike = _are_alike(looks, ones, others)
        leaders = joined(leaders, ones[are_alike], others[are_alike])
    return leaders


def _are_alike(looks: Array, ones: Array, others: Array) -> Array:
    are_alike = np.zeros(len(ones), bool)
    for start in range(0, len(ones), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        differing = looks[ones[some]] ^ looks[others[some]]
        for bits in (differing, differing ^ MIRROR):
            are_alike[some] |= _BITS_IN_A_BYTE[bits].sum(axis=1) <= _MOST_DIFFERING_BITS
    return are_alike


def joined(leaders: Array, ones: Array, others: Array) -> Array:
    """Puts each pair in one group. `leaders` has the lowest index in each item's group, and is changed."""
    while (leaders[ones] != leaders[others]).any():
        one, other = leaders[ones], leaders[others]
        np.minimum.at(leaders, np.maximum(one, other), np.minimum(one, other))
        while (leaders[leaders] != leaders).any():
            leaders = leaders[leaders]
    return leaders
