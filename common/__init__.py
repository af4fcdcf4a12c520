"""What every other folder uses: errors, messages, limits and storage. Nothing here is public."""

__all__: list[str] = []
