"""The name by which the catalogue knows each input. It is short, so that it shows no private folder."""

from collections.abc import Sequence
from dataclasses import replace

from .sampling import InputSample


def with_source_names(samples: Sequence[InputSample], named: Sequence[str]) -> list[InputSample]:
    """`named` has the inputs as the command spells them. One of those may give several samples."""
    owners = [_named_as(sample.input.info.name, named) for sample in samples]
    short = _shortest_endings(list(dict.fromkeys(owners)))
    # A dataset's records keep the sources that they have, unless another input has one of those names too.
    known: dict[str, set[str]] = {}
    for sample, owner in zip(samples, owners, strict=True):
        for name in {row.earlier.source if row.earlier and row.earlier.source else short[owner] for row in sample.rows}:
            known.setdefault(name, set()).add(owner)
    clashing = {owner for some in known.values() if len(some) > 1 for owner in some}
    return [
        sample._replace(input=replace(sample.input, source_name=short[owner], qualifies_sources=owner in clashing))
        for sample, owner in zip(samples, owners, strict=True)
    ]


def _named_as(name: str, named: Sequence[str]) -> str:
    holders = (each.rstrip("/") for each in named if name.startswith(each.rstrip("/")))
    return max(holders, key=len, default=name.rstrip("/"))


def _shortest_endings(paths: Sequence[str]) -> dict[str, str]:
    """As few of the last folders as tell the paths apart."""
    steps = [[step for step in path.split("/") if step] or [path] for path in paths]
    count = 1
    while count < max(map(len, steps)) and len({tuple(own[-count:]) for own in steps}) < len(steps):
        count += 1
    endings = ("/".join(own[-count:]).encode(errors="replace").decode() for own in steps)
    return dict(zip(paths, endings, strict=True))
