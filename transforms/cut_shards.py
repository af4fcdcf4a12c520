"""The stage that accepts the new dataset, and plans its shards."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import EncodedPart, ShardPlan
from .steps.publishing.cut import cut_shards
from .steps.publishing.duplicates import find_duplicates, scatter
from .steps.publishing.lists import write_lists


class CutShards(Stage):
    """Checks that rows read = records + rejects, applies `max_bad`, finds duplicates, and gives a plan for each shard.

    Once those checks pass, it writes the new version's lists. The dataset that the output holds is not touched.

    Example:
        plans = parts | EncodeParts(job) | CutShards(job)
    """

    def expand(self, parts: beam.PCollection[EncodedPart]) -> beam.PCollection[ShardPlan]:
        return (
            parts
            | "FindDuplicates" >> self.grouped(find_duplicates, scatter)
            | "Cut" >> self.once(cut_shards)
            | "WriteLists" >> self.each(write_lists)
            | "Spread" >> Spread(lambda shard: shard.path)
        )
