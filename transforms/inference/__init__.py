"""From the first rows of each input to the dataset's columns. This runs only in the launcher."""

__all__: list[str] = []
