"""HTML from the template files beside our modules. Every value is escaped."""

from functools import cache
from importlib import resources

import jinja2

from .paths import shortened
from .text import count_of, human_size, printable, shorten


@cache
def template(package: str, name: str) -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(
        text=lambda value: printable(shorten(shortened(str(value)), 300)),
        number="{:,}".format,
        count_of=count_of,
        human_size=human_size,
    )
    return environment.from_string(resources.files(package).joinpath(name).read_text("utf-8"))
