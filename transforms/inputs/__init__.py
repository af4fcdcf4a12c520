"""From whatever is on a user's disk to rows of named cells. Each input format is one module."""

__all__: list[str] = []
