"""A bucket's listings, kept for as long as one piece of work would otherwise ask for them again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .listing import Page

_MOST_PAGES = 200  # Each has up to 1,000 names.


class Listings:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outputs: list[str] = []  # There is one for each piece of work that is under way in this process.
        self._pages: dict[tuple[str, str | None], Page] = {}

    @contextmanager
    def remembered(self, output: str) -> Iterator[None]:
        """Nothing under `output` is kept, because the work itself changes that."""
        with self._lock:
            self._outputs.append(f"{output}/")
            self._pages.clear()  # No piece of work may see a listing from before it began.
        try:
            yield
        finally:
            with self._lock:
                self._outputs.remove(f"{output}/")
                self._pages.clear()

    def page(self, prefix: str, token: str | None, fetch: Callable[[], Page]) -> Page:
        if (page := self._pages.get((prefix, token))) is not None:
            return page
        page = fetch()
        with self._lock:
            if self._outputs and not prefix.startswith(tuple(self._outputs)):
                self._pages[prefix, token] = page
                if len(self._pages) > _MOST_PAGES:
                    del self._pages[next(iter(self._pages))]
        return page

    def pages_of(self, prefix: str) -> list[Page]:
        with self._lock:
            return [page for (own_prefix, _), page in self._pages.items() if own_prefix == prefix]


LISTINGS = Listings()
