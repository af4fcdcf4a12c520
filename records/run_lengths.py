"""A zlib stream for bytes that are long runs of 0 and 1, as an object's mask is.

zlib looks at every byte, even with Z_RLE, and so takes three times as long for each mask as this does. Here each
run is written at once, as a literal that is repeated at a distance of one, in the fixed codes of RFC 1951.
Bits are strings of "0" and "1", in the order in which they are read.
"""

from functools import lru_cache
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK_WITH_FIXED_CODES, _END_OF_BLOCK, _DISTANCE_OF_ONE = "110", "0000000", "00000"
_ADLER_MODULUS = 65521
_SHORTEST_MATCH, _LONGEST_MATCH = 3, 258


def _match(length: int) -> str:
    above_shortest = length - _SHORTEST_MATCH
    extra_bits = max(above_shortest.bit_length() - 3, 0)
    symbol = 257 + 4 * extra_bits + (above_shortest >> extra_bits)
    if length == _LONGEST_MATCH:
        symbol, extra_bits = 285, 0
    code = f"{symbol - 256:07b}" if symbol < 280 else f"{symbol - 280 + 0b11000000:08b}"
    extra = f"{above_shortest:08b}"[::-1][:extra_bits]
    return code + extra + _DISTANCE_OF_ONE


@lru_cache(maxsize=4096)
def _run(value: int, length: int) -> str:
    literal = f"{0b00110000 + value:08b}"
    longest_matches, rest = divmod(length - 1, _LONGEST_MATCH)
    ending = _match(rest) if rest >= _SHORTEST_MATCH else literal * rest
    return literal + _match(_LONGEST_MATCH) * longest_matches + ending


def compress(changes: NDArray[np.int64], length: int) -> bytes:
    """For `length` bytes that start as 0, and turn to 1 and back at these places. The first is not 0."""
    bounds = np.concatenate(([0], changes, [length]))
    lengths = (bounds[1:] - bounds[:-1]).tolist()
    if not lengths[-1]:
        del lengths[-1]
    bits = "".join((_LAST_BLOCK_WITH_FIXED_CODES, *map(_run, cycle((0, 1)), lengths), _END_OF_BLOCK))
    stream = int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")
    return _ZLIB_HEADER + stream + _adler32(changes[::2], changes[1::2], length)


def _adler32(starts: NDArray[np.int64], ends: NDArray[np.int64], length: int) -> bytes:
    """The Adler-32 of a mask: one sum counts the ones, and the other adds how far each is from the end."""
    ones = ends - starts
    distances = ones * (2 * length + 1 - starts - ends) // 2
    sums = length + int(distances.sum()), 1 + int(ones.sum())
    return b"".join((each % _ADLER_MODULUS).to_bytes(2, "big") for each in sums)
