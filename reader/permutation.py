"""A shuffled order in which any place can be looked up by itself, so that no list of the whole order is needed."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
_ROUNDS = 8
_FEWEST_HALF_BITS = 3  # Narrower halves would favour some orders of a very short list.


def random_words(*seeds: int | str) -> NDArray[np.uint64]:
    """They come from a hash, since NumPy does not promise that its generators stay the same between releases."""
    return np.frombuffer(blake2b(repr(seeds).encode(), digest_size=8 * _ROUNDS).digest(), "<u8")


def permuted(places: Numbers, length: int, *seeds: int | str) -> Numbers:
    """What stands at these places in one random order of range(length)."""
    half_bits = max(-(-(length - 1).bit_length() // 2), _FEWEST_HALF_BITS)
    keys, values = random_words(length, *seeds), places.astype(np.uint64)
    # The network permutes a range that is a power of four. A value beyond the length is fed in again until it fits.
    waiting = np.arange(len(values))
    while len(waiting):
        values[waiting] = _feistel(values[waiting], np.uint64(half_bits), keys)
        waiting = waiting[values[waiting] >= length]
    return values.astype(np.int64)


def _feistel(values: NDArray[np.uint64], half_bits: np.uint64, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    left, right = values >> half_bits, values & np.uint64(2 ** int(half_bits) - 1)
    for key in keys:
        mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        left, right = right, left ^ (mixed >> (np.uint64(64) - half_bits))
    joined: NDArray[np.uint64] = (left << half_bits) | right
    return joined
