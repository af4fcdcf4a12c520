"""Gzip and zlib streams, as blocks of bounded size."""

import zlib
from collections.abc import Iterable, Iterator

BLOCK_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b\x08"
_WINDOW_BITS = {"gzip": 31, "zlib": 15, "deflate": -15}
_LEVEL = 3  # higher levels cost far more time than they save space on images


class DamagedStream(Exception):
    pass


def guess(head: bytes) -> str:
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    if len(head) >= 2 and head[0] == 0x78 and int.from_bytes(head[:2], "big") % 31 == 0:
        return "zlib"
    return "none"


def gzip_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """One gzip stream, with no time or name in its header."""
    deflater = zlib.compressobj(_LEVEL, wbits=_WINDOW_BITS["gzip"])
    yield from map(deflater.compress, blocks)
    yield deflater.flush()


def inflate(blocks: Iterable[bytes], compression: str) -> Iterator[bytes]:
    """Decompresses. Unlike TensorFlow and Beam, it notices a stream that was cut short."""
    if compression == "none":
        yield from blocks
        return
    inflater = zlib.decompressobj(_WINDOW_BITS[compression])
    try:
        for data in blocks:
            while data:
                if inflater.eof:  # concatenated streams are one file
                    inflater = zlib.decompressobj(_WINDOW_BITS[compression])
                yield inflater.decompress(data, BLOCK_BYTES)
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise DamagedStream(f"the {compression} stream is damaged ({str(error).rpartition(': ')[2]})") from None
    if not inflater.eof:
        raise DamagedStream(f"the {compression} stream is truncated")
