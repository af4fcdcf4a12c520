"""The last stage."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import WrittenShard
from .steps.publishing.commit import commit_manifest, delete_scratch, finish, report_output


class CommitManifest(Stage):
    """Commits the new version once every shard is verified, shows it at the top, and gives the output's path.

    It also prunes old versions, and removes the work folder.

    Example:
        written | VerifyShards(job) | CommitManifest(job) | beam.Map(print)
    """

    def expand(self, shards: beam.PCollection[WrittenShard]) -> beam.PCollection[str]:
        return (
            shards
            | "Commit" >> self.once(commit_manifest)
            | "Spread" >> Spread(lambda folders: "".join(folders[:1]))
            | "DeleteScratch" >> self.each(delete_scratch)
            | "Finish" >> self.once(finish)
        )


class ReportOutput(Stage):
    """Gives the output's path once, also when the dataset was up to date and `CommitManifest` had nothing to do."""

    def expand(self, committed: beam.PCollection[str]) -> beam.PCollection[str]:
        marker = committed.pipeline | "Marker" >> beam.Create([""], reshuffle=False)
        return (committed, marker) | "Merge" >> beam.Flatten() | "Report" >> self.once(report_output)
