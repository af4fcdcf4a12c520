"""From a file's bytes to the picture that a record stores."""

__all__: list[str] = []
