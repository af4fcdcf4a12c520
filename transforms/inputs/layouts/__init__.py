"""Telling what a folder is. An archive, and a glob of a whole folder, are read as that folder.

The folder is listed once, into an `inventory`. Every layout is asked, and answers with the readings that it sees there
(`reading`). `choose` takes the strongest, or stops with a command for each. A layout never says what it leaves out,
because the graph works that out. But `unread_labels` stops a build that would leave out the only labels there are.
"""

__all__: list[str] = []
