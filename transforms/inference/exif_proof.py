"""Finding out whether the tool that drew an input's boxes ignores EXIF.

A photo that EXIF turns on its side proves it, if its annotation has the size that is stored. An upside-down or square
one proves nothing, and relies on the others. The records are counted too, in case a proof lies beyond this search.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import Enum, auto
from itertools import islice

from ...common import storage
from ...common.storage.cloud import THREADS
from ...records.geometry import Size, turned
from ..core.files import image_header
from ..core.inputs import Input
from ..core.objects import BOXES, Objects
from ..core.source import SourceRow, quick_rows
from .sampling import InputSample

_IMAGES_GLANCED_AT = 64


class _Evidence(Enum):
    NOT_TURNED = auto()
    UNCLEAR = auto()
    IGNORES_EXIF = auto()
    FOLLOWS_EXIF = auto()


def with_exif_proof(sample: InputSample) -> InputSample:
    source = sample.input
    if BOXES not in source.info.kinds or not any(map(_declared_size, sample.rows)):
        return sample
    some_rows = sample.rows[:: -(-len(sample.rows) // _IMAGES_GLANCED_AT)]
    if all(evidence is _Evidence.NOT_TURNED for evidence in _evidence_in(some_rows, source)):
        return sample
    proofs = (_Evidence.IGNORES_EXIF, _Evidence.FOLLOWS_EXIF)
    proof = next((each for each in _evidence_in(quick_rows(source.source), source) if each in proofs), None)
    return sample._replace(input=replace(source, tool_ignores_exif=proof is _Evidence.IGNORES_EXIF))


def _declared_size(row: SourceRow) -> Size | None:
    objects = row.cells.get(BOXES)
    return objects.declared_size if isinstance(objects, Objects) else None


def _evidence_in(rows: Iterable[SourceRow], source: Input) -> Iterator[_Evidence]:
    def evidence(row: SourceRow) -> _Evidence:
        size, orientation = image_header(row.cells.get(source.main_image), source.locator) or ((0, 0), 1)
        upright = turned(size, orientation)
        if orientation == 1:
            return _Evidence.NOT_TURNED
        if upright == size or _declared_size(row) not in (size, upright):
            return _Evidence.UNCLEAR
        return _Evidence.IGNORES_EXIF if _declared_size(row) == size else _Evidence.FOLLOWS_EXIF

    remaining = iter(rows)
    with ThreadPoolExecutor(THREADS) as pool:
        while some := list(islice(remaining, _IMAGES_GLANCED_AT)):
            yield from (pool.map if storage.is_remote(source.locator.root) else map)(evidence, some)
