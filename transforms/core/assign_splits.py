"""Stable hashes, and how they divide rows among splits. The hashes are part of the format: they never change."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate

Shares = tuple[tuple[str, float], ...]
HASH_BITS = 64


def _hash(text: str, purpose: bytes) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8, person=purpose).digest(), "big")


def order_hash(seed: int, repeat: int, key: str) -> int:
    return _hash(f"{seed}:{repeat}:{key}", b"order")


def split_hash(key: str) -> int:
    """Free of the seed, so that a new shuffle moves no row to another split."""
    return _hash(key, b"split")


def split_by_hash(key: str, shares: Shares) -> str:
    remaining = split_hash(key) / (1 << HASH_BITS)
    for name, share in shares:
        remaining -= share
        if remaining < 0:
            return name
    return shares[-1][0]


def stratified_cuts(hashes: Sequence[int], shares: Shares) -> list[int]:
    """For one class's sorted hashes, the hash at which each split after the first begins."""
    ranks = (round(len(hashes) * total) for total in accumulate(share for _, share in shares[:-1]))
    return [int(hashes[rank]) if rank < len(hashes) else 1 << HASH_BITS for rank in ranks]
