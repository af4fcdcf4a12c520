"""Several inputs or splits whose annotations are for the images of one folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ....records import splits
from ...core.objects import BOXES
from ...core.options import Options
from ...core.source import Source
from ..image_search import stated_roots
from ..reshape import innermost, with_innermost
from .per_image import FolderPairing, PerImageSource


def sharing_images(sources: Sequence[tuple[str, Source]], options: Options) -> list[Source]:
    """Takes each source with its split. Where several have one folder of images, each image is then stored once."""
    roots = [stated_roots(options, split or "train") or [source.info.root] for split, source in sources]
    users: dict[str, list[int]] = defaultdict(list)
    for number, (_, source) in enumerate(sources):
        if BOXES in source.info.kinds:
            for root in roots[number]:
                users[root].append(number)

    def pairing_of(number: int) -> FolderPairing | None:
        pairing = getattr(innermost(sources[number][1]), "pairing", None)
        return pairing if isinstance(pairing, FolderPairing) and not (pairing.stem_list or pairing.chosen) else None

    def owner_of(root: str) -> int:
        """The source that stores the folder's background images: that of the split which the folder names."""
        named = splits.named_in_path(root)
        return max(filter(pairing_of, users[root]), key=lambda number: bool(splits.find(named, [sources[number][0]])))

    shared = []
    for number, (_, source) in enumerate(sources):
        inner, pairing = innermost(source), pairing_of(number)
        others = sorted({other for root in roots[number] for other in users.get(root, ())} - {number})
        if others and pairing and isinstance(inner, PerImageSource):
            foreign_roots = tuple(root for root in roots[number] if owner_of(root) != number)
            rivals = tuple(sources[other][1] for other in others)
            source = with_innermost(
                source, replace(inner, pairing=replace(pairing, foreign_roots=foreign_roots), rivals=rivals)
            )
        shared.append(source)
    return shared
