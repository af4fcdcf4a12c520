"""The stages that write each shard and read it back."""

import apache_beam as beam

from .stage import Stage
from .steps.elements import ShardPlan, WrittenShard
from .steps.publishing.write import verify_shard, write_shard


class WriteShards(Stage):
    """Writes each planned shard and its index.

    Example:
        written = encoded | CutShards(job) | WriteShards(job)
    """

    def expand(self, plans: beam.PCollection[ShardPlan]) -> beam.PCollection[WrittenShard]:
        return plans | "Write" >> self.each(write_shard)


class VerifyShards(Stage):
    """Reads each shard back, checking every record's CRCs, and the count, size and SHA-256.

    Example:
        verified = plans | WriteShards(job) | VerifyShards(job)
    """

    def expand(self, written: beam.PCollection[WrittenShard]) -> beam.PCollection[WrittenShard]:
        return written | "Verify" >> self.each(verify_shard)
