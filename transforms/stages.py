"""The stages as Beam transforms. `chain.py` has the steps of each. What passes between them is private."""

from collections.abc import Callable

import apache_beam as beam

from . import chain
from .core.job import Job
from .in_beam import Seed, run_links
from .links import Grouped, Link
from .steps.publishing.commit import report_output


class Stage(beam.PTransform):  # type: ignore[misc]
    links: Callable[[Job], list[Link]]

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        return run_links(self.job, self.links(self.job), elements)


class ReadRows(Stage):
    """Lists and reads the job's inputs on workers, and gives batches of rows without pixels.

    Example:
        job = plan("photos", "out", resize=224)
        batches = pipeline | ReadRows(job)
    """

    links = staticmethod(chain.read_rows)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return super().expand(begin | Seed())


class SurveyRows(Stage):
    """Accounts for every row and every file, and makes the label map. Gives nothing if the output is up to date.

    Example:
        groups = pipeline | ReadRows(job) | SurveyRows(job)
    """

    links = staticmethod(chain.survey_rows)


class OrderRows(Stage):
    """Shuffles all rows, by dealing them out to parts: runs of a few hundred rows of the final order.

    Example:
        parts = batches | SurveyRows(job) | OrderRows(job)
    """

    links = staticmethod(chain.order_rows)


class EncodeParts(Stage):
    """Decodes, resizes and encodes each part's rows into the work folder, and gives each part's totals.

    Example:
        encoded = groups | OrderRows(job) | EncodeParts(job)
    """

    links = staticmethod(chain.encode_parts)


class CutShards(Stage):
    """Checks that rows read = records + rejects, applies `max_bad`, finds duplicates, and gives a plan for each shard.

    Once those checks pass, it writes the new version's lists. The dataset that the output holds is not touched.

    Example:
        plans = parts | EncodeParts(job) | CutShards(job)
    """

    links = staticmethod(chain.cut_shards)


class WriteShards(Stage):
    """Writes each planned shard and its index.

    Example:
        written = encoded | CutShards(job) | WriteShards(job)
    """

    links = staticmethod(chain.write_shards)


class VerifyShards(Stage):
    """Reads each shard back, checking every record's CRCs, and the count, size and SHA-256.

    Example:
        verified = plans | WriteShards(job) | VerifyShards(job)
    """

    links = staticmethod(chain.verify_shards)


class CommitManifest(Stage):
    """Commits the new version once every shard is verified, shows it at the top, and gives the output's path.

    It also prunes old versions, and removes the work folder.

    Example:
        written | VerifyShards(job) | CommitManifest(job) | beam.Map(print)
    """

    links = staticmethod(chain.commit_manifest)


class ReportOutput(Stage):
    """Gives the output's path once, also when the dataset was up to date and `CommitManifest` had nothing to do."""

    def expand(self, committed: beam.PCollection[str]) -> beam.PCollection[str]:
        marker = committed.pipeline | "Marker" >> beam.Create([""], reshuffle=False)
        return run_links(self.job, [Grouped("Report", report_output)], (committed, marker) | beam.Flatten())
