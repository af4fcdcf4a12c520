"""The stage that checks every row before any image is decoded."""

import apache_beam as beam

from .match_rows import MatchRows
from .stage import Spread, Stage
from .steps.check import check_batch
from .steps.elements import Batch, BatchGroup
from .steps.match import needs_matching
from .steps.survey import survey_rows


class SurveyRows(Stage):
    """Checks each row and finds its files, then makes the one label map. Gives nothing if the output is up to date.

    Example:
        groups = pipeline | ReadRows(job) | SurveyRows(job)
    """

    def expand(self, batches: beam.PCollection[Batch]) -> beam.PCollection[BatchGroup]:
        checked = batches | "Check" >> self.each(check_batch)
        if needs_matching(self.job):
            checked = checked | MatchRows(self.job)
        return checked | "Survey" >> self.once(survey_rows) | "Spread" >> Spread(lambda group: str(group.first_row))
