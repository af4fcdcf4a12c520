"""The work of each stage, as plain functions of a job and one element. Nothing here imports Beam."""

__all__: list[str] = []
