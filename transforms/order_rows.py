"""The stage that shuffles."""

import apache_beam as beam

from .stage import Gather, Stage, members_of
from .steps.elements import BatchGroup, Part
from .steps.encoding.order import deal_rows, merge_parcels


class OrderRows(Stage):
    """Shuffles all rows, and gives parts: runs of a few hundred rows of the final order.

    Example:
        parts = batches | SurveyRows(job) | OrderRows(job)
    """

    def expand(self, groups: beam.PCollection[BatchGroup]) -> beam.PCollection[Part]:
        merge = beam.Map(lambda group: merge_parcels(list(members_of(group))))
        return (
            groups
            | "Deal" >> self.each(deal_rows)
            | "Merge" >> Gather(lambda parcel: [(parcel.id.name, parcel)], merge)
        )
