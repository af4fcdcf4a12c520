"""`ReadInputs`: anything that `build` reads, as a PCollection."""

from typing import Any

import apache_beam as beam

from ..transforms.core.keywords import naming_keywords
from ..transforms.read_inputs import ReadPlainRows
from ..transforms.steps.reading.plain_rows import log
from .planning import plan_for_reading
from .upstream import note_inputs


class ReadInputs(beam.PTransform):  # type: ignore[misc]
    """Reads folders, globs, manifests, arrays or tables, and gives a dict for each row.

    Numbers, labels and text are Python values, and an image is an `ImageRef`, which keeps its name. Where the input
    has splits, the key `split` holds the row's. A row that cannot be read is given too: its first column is then an
    `ImageRef` with a `problem`, and `WriteDataset` lists it as a reject.

    `inputs` and `options` are as for `build`, but only the options that say how to read the input apply.

    Example:
        rows = pipeline | ReadInputs("labels.csv", image_root="images")
        rows | beam.Filter(lambda row: row["label"] != "blurred") | WriteDataset("out", schema=schema)
    """

    def __init__(self, inputs: Any, **options: Any) -> None:
        super().__init__()
        with naming_keywords():
            self._job = plan_for_reading(inputs, options)
        log(self._job.notes)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        note_inputs(begin.pipeline, self._job)
        return begin | ReadPlainRows(self._job)
