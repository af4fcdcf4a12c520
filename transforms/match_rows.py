"""The stage that recognises rows by their content."""

from typing import Any

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import BatchSummary, MatchShare
from .steps.updating.partitions import deal_by_content, deal_by_name, deal_to_batches, restore_batch, start_matching


class MatchRows(Stage):
    """Pairs each row with its old record for --update, and drops copies for --duplicates drop. `SurveyRows` runs it."""

    def expand(self, batches: beam.PCollection[BatchSummary]) -> beam.PCollection[Any]:
        def by_bucket(share: MatchShare) -> list[tuple[int, MatchShare]]:
            return [(share.bucket, share)]

        return (
            batches
            | "Start" >> self.once(start_matching)
            | "Spread" >> Spread(lambda task: str(task.number))
            | "DealByName" >> self.each(deal_by_name)
            | "DealByContent" >> self.grouped(deal_by_content, by_bucket)
            | "DealToBatches" >> self.grouped(deal_to_batches, by_bucket)
            | "Restore" >> self.grouped(restore_batch, by_bucket)
        )
