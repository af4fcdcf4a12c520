"""Telling whether a comma or a point in a number marks decimals or thousands."""

from collections.abc import Sequence

from ...common.errors import ShardwrightError
from ..core import parsing
from .values import is_numeric, most, texts_among


def uses_decimal_commas(name: str, values: Sequence[object], delimiter: str, stated: str | None) -> bool:
    texts = texts_among(values)
    with_comma = [text for text in texts if parsing.WITH_COMMA.fullmatch(text)]
    if stated or not with_comma:
        return stated == ","
    if not most(texts, is_numeric, 0.9):
        return False
    if delimiter != ";" and all(map(parsing.LIKE_THOUSANDS.fullmatch, with_comma)):
        raise ShardwrightError.of(
            "comma-unclear",
            "the column {name!r} holds {with_comma!r}, where the comma may mark decimals or thousands.",
            "For decimals use {--decimal:,}; for thousands, take the commas out, or use {--column:{name}=text}.",
            name=name,
            with_comma=with_comma[0],
        )
    return True


def check_points(name: str, values: Sequence[object], delimiter: str, stated: str | None) -> None:
    """Where commas mark decimals, points mark thousands."""
    with_point = [text for text in texts_among(values) if "." in text]
    could_be_thousands = with_point and all(
        parsing.LIKE_THOUSANDS.fullmatch(text.replace(".", ",")) for text in with_point
    )
    looks_european = not stated and delimiter in (";", "\t") and len(with_point) < len(values)
    if could_be_thousands and (stated == "," or looks_european):
        raise ShardwrightError.of(
            "point-unclear",
            "the column {name!r} holds {with_point!r}, where the point may mark decimals or thousands.",
            "For decimals use {--decimal} .; for thousands, take the points out.",
            name=name,
            with_point=with_point[0],
        )
