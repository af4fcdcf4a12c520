"""Proving that nothing was lost, and deciding whether a build may go on without its bad rows."""

__all__: list[str] = []
