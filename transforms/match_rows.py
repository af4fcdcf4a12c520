"""The stage that recognises rows by their content."""

from typing import Any

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import BatchSummary, MatchParcel
from .steps.matching import partitions


class MatchRows(Stage):
    """Brings each row together with its old record, its copies and its lookalikes. `SurveyRows` runs it."""

    def expand(self, batches: beam.PCollection[BatchSummary]) -> beam.PCollection[Any]:
        def by_partition(parcel: MatchParcel) -> list[tuple[int, MatchParcel]]:
            return [(parcel.partition, parcel)]

        parcels = (
            batches
            | "Start" >> self.once(partitions.start_matching)
            | "Spread" >> Spread(lambda task: str(task.number))
            | "DealByName" >> self.each(partitions.deal_by_name)
            | "DealByContent" >> self.grouped(partitions.deal_by_content, by_partition)
        )
        if self.job.options.similar:
            parcels = (
                parcels
                | "FindSimilar" >> self.once(partitions.find_similar)
                | "DealByGroup" >> self.grouped(partitions.deal_by_group, by_partition)
            )
        return (
            parcels
            | "DealToBatches" >> self.grouped(partitions.deal_to_batches, by_partition)
            | "Restore" >> self.grouped(partitions.restore_batch, by_partition)
        )
