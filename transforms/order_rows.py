"""The stage that shuffles."""

import apache_beam as beam

from .stage import Stage
from .steps.elements import BatchGroup, Part
from .steps.surveying.order import deal_rows, merge_shares


class OrderRows(Stage):
    """Shuffles all rows, and gives parts: runs of a few hundred rows of the final order.

    Example:
        parts = batches | SurveyRows(job) | OrderRows(job)
    """

    def expand(self, groups: beam.PCollection[BatchGroup]) -> beam.PCollection[Part]:
        return (
            groups
            | "Deal" >> self.each(deal_rows)
            | "Key" >> beam.Map(lambda share: (share.id.name, share))
            | "Group" >> beam.GroupByKey()
            | "Merge" >> beam.Map(lambda group: merge_shares(list(group[1])))
        )
