"""From whatever is on a user's disk to rows of named cells."""

__all__: list[str] = []
