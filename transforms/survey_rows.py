"""The stage that checks every row before any image is decoded."""

import apache_beam as beam

from .match_rows import MatchRows
from .stage import Spread, Stage
from .steps.accounting.file_totals import add_up_files, find_remainder, scatter_files
from .steps.elements import Batch, BatchGroup
from .steps.reading.check import check_batch
from .steps.surveying.survey import survey_rows


class SurveyRows(Stage):
    """Checks each row, accounts for every file, and makes the label map. Gives nothing if the output is up to date.

    Example:
        groups = pipeline | ReadRows(job) | SurveyRows(job)
    """

    def expand(self, batches: beam.PCollection[Batch]) -> beam.PCollection[BatchGroup]:
        checked = batches | "Check" >> self.each(check_batch)
        if self.job.scopes:
            checked = (
                checked
                | "FindRemainder" >> self.grouped(find_remainder, scatter_files)
                | "AddUpFiles" >> self.once(add_up_files)
            )
        if self.job.needs_matching:
            checked = checked | MatchRows(self.job)
        return checked | "Survey" >> self.once(survey_rows) | "Spread" >> Spread(lambda group: str(group.first_row))
