"""The stage that accepts the new dataset, and removes the old one."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import EncodedPart, ShardPlan
from .steps.publishing.cut import cut_shards
from .steps.publishing.lists import remove_old_dataset
from .steps.updating.duplicates import find_duplicates, scatter


class CutShards(Stage):
    """Checks that rows read = records + rejects, applies `max_bad`, finds duplicates, and gives a plan for each shard.

    Once those checks pass, it deletes the dataset that the output held before, if it held one.

    Example:
        plans = parts | EncodeParts(job) | CutShards(job)
    """

    def expand(self, parts: beam.PCollection[EncodedPart]) -> beam.PCollection[ShardPlan]:
        return (
            parts
            | "FindDuplicates" >> self.grouped(find_duplicates, scatter)
            | "Cut" >> self.once(cut_shards)
            | "RemoveOldDataset" >> self.each(remove_old_dataset)
            | "Spread" >> Spread(lambda shard: shard.path)
        )
