"""The last stage."""

import apache_beam as beam

from .stage import Stage
from .steps.commit import commit_manifest
from .steps.elements import WrittenShard


class CommitManifest(Stage):
    """Writes the manifest once every shard is verified, removes the work folder, and gives the output's path.

    Example:
        written | VerifyShards(job) | CommitManifest(job) | beam.Map(print)
    """

    def expand(self, shards: beam.PCollection[WrittenShard]) -> beam.PCollection[str]:
        return shards | "Commit" >> self.once(commit_manifest)
