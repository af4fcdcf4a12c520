"""Keeping leaks out of the splits, once encoding has shown what each row holds.

Until then, a row is in the split that its name gives it. `leaks` finds the training copies of held-out files, `groups`
links rows by all kinds of evidence, and `placing` gives each group one split. If any row must move or leave, `amending`
deals all rows out again, and their finished records are copied.
"""

__all__: list[str] = []
