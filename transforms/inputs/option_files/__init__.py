"""The files that options name, such as the list of classes. They give no rows."""

__all__: list[str] = []
