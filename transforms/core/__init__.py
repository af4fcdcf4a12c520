"""The values and rules that all stages share: the job, its rows, and the work folder. Nothing here imports Beam."""

__all__: list[str] = []
