"""The table of --corrections."""

from ....common import limits
from ...core import names
from ...core.corrections import Correction
from ...core.options import Options
from ..tables.csv_rows import read_rows
from ..tables.sniff import first_lines, sniff_dialect
from ..text_files import existing_path, open_text

_FORM = "Write a file and its label on each line, as in `cat/1.jpg,dog`. To drop the row, write `cat/1.jpg,`."
_HEADER_NAMES = {"file": "file", "filename": "file", "image": "file", "label": "label", "source": "source"}


def read_corrections(options: Options) -> dict[tuple[str, str], Correction]:
    """By file and source."""
    file = open_text(existing_path(options.corrections, "corrections"), options.text_encoding)
    dialect, _ = sniff_dialect(first_lines(file.lines()))
    found: dict[tuple[str, str], Correction] = {}
    header: list[str] = []
    for row in read_rows(file.lines(), dialect):
        cells = [names.composed(cell.strip()) for cell in row.cells]
        if not any(cells) or cells[0].startswith("sep="):
            continue
        if not header:
            header = [_HEADER_NAMES.get(cell.lower(), "") for cell in cells]
            if "file" in header and "label" in header:  # Other columns may then hold remarks.
                continue
            header = ["file", "label"]
        values = dict(zip(header, cells, strict=False))
        # A line without its comma could be a slip, and must not drop a row.
        if row.problem or not values.get("file") or "label" not in values or any(cells[len(header) :]):
            raise file.error(f"{row.problem or 'the line does not hold a file and a label'}. {_FORM}", row.line)
        new = Correction(row.line, values["file"].replace("\\", "/"), values.get("source", ""), values["label"])
        if (earlier := found.setdefault((new.file, new.source), new)).label != new.label:
            raise file.error(f"line {earlier.line} gives {new.file!r} another label. Keep one.", row.line)
        if len(found) > limits.CORRECTIONS:
            raise file.error(f"the limit is {limits.CORRECTIONS:,} corrections. Correct the input itself.", row.line)
    return found
