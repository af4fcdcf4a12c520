"""A zlib stream for bytes that are long runs of 0 and 1, as an object's mask is.

A general compressor searches every byte for matches, which would take most of a build with --instance-masks. Here each
run is written at once, as a literal that is repeated at a distance of one, in the fixed codes of RFC 1951.
Bits are strings of "0" and "1", in the order in which they are read.
"""

from functools import lru_cache

import deflate
import numpy as np
from numpy.typing import NDArray

_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK_WITH_FIXED_CODES, _END_OF_BLOCK, _DISTANCE_OF_ONE = "110", "0000000", "00000"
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


def compress(values: NDArray[np.uint8]) -> bytes:
    """`values` has one dimension."""
    bounds = np.concatenate(([0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]))
    runs = map(_run, values[bounds[:-1]].tolist(), np.diff(bounds).tolist())
    bits = "".join((_LAST_BLOCK_WITH_FIXED_CODES, *runs, _END_OF_BLOCK))
    stream = int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")
    return _ZLIB_HEADER + stream + int(deflate.adler32(values.data)).to_bytes(4, "big")
