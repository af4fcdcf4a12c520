"""A message is a value until it is shown. Only then do the options that it names become flags or keywords."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from string import Formatter
from typing import Literal, Self

import msgspec

from .text import printable, quoted

Severity = Literal["note", "warning", "error"]
Speller = Callable[[str, Sequence[str]], str]  # From an option's name and its values to the text that stands for them.


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(name: str, values: Sequence[str]) -> str:
    """An option as the command line spells it."""
    return " ".join(f"{flag(name)} {shlex.quote(value)}" for value in values) or flag(name)


class Message(msgspec.Struct, frozen=True, omit_defaults=True):
    """`text` and `remedy` are templates. Whatever comes from the user goes in `facts`, and so stays text.

    {name}, {name!r}, {rows:,}   A fact, as in `str.format`. It may be another message.
    {count:box is|boxes are}     The first words if the fact is 1, and otherwise the second.
    {lines!s}                    A fact whose line breaks are kept.
    {--max-bad}                  The name of an option.
    {--column:{name}=text}       An option with a value.
    {--column:*kinds}            An option with each of the values in the list `kinds`.
    """

    code: str
    severity: Severity
    text: str
    remedy: str = ""
    facts: "Facts" = {}
    python_text: str = ""  # It takes the place of `text` for Python callers, where more than the options differs.

    @classmethod
    def note(cls, code: str, text: str, remedy: str = "", /, **facts: object) -> Self:
        return cls(code, "note", text, remedy, {name: _as_fact(value) for name, value in facts.items()})

    @classmethod
    def warning(cls, code: str, text: str, remedy: str = "", /, **facts: object) -> Self:
        return cls.note(code, text, remedy, **facts).with_severity("warning")

    @classmethod
    def error(cls, code: str, text: str, remedy: str = "", /, **facts: object) -> Self:
        return cls.note(code, text, remedy, **facts).with_severity("error")

    @classmethod
    def of(cls, content: "str | Message", severity: Severity = "error") -> "Message":
        """Finished text, such as a library's, as a message. A message is returned as it is."""
        if isinstance(content, Message):
            return content
        return cls("other", severity, "{text!s}", facts={"text": content})

    @classmethod
    def option(cls, name: str) -> Self:
        """The name of an option, as a fact for a message that may be about any of several."""
        return cls("option", "note", f"{{{flag(name)}}}")

    def with_severity(self, severity: Severity) -> Self:
        return msgspec.structs.replace(self, severity=severity)

    def after(self, prefix: str) -> Self:
        """The same message, led by the name of the column or file that it is about."""
        name = f"prefix_{len(self.facts)}"
        return msgspec.structs.replace(self, text=f"{{{name}}}: {self.text}", facts={**self.facts, name: prefix})

    @property
    def without_remedy(self) -> Self:
        return msgspec.structs.replace(self, remedy="")

    @property
    def only_remedy(self) -> Self:
        return msgspec.structs.replace(self, text=self.remedy, remedy="")

    def followed_by(self, others: Iterable["Message"], separator: str = " ") -> Self:
        messages: list[Message] = [self, *others]
        parts: Facts = {f"part_{number}": part for number, part in enumerate(messages)}
        return type(self)(self.code, self.severity, separator.join(f"{{{name}}}" for name in parts), facts=parts)

    def __str__(self) -> str:
        return self.render(as_flags)

    def render(self, spell: Speller) -> str:
        template = self.text if spell is as_flags else self.python_text or self.text
        text = self._fill(template, spell)
        if not self.remedy:
            return text
        if self.severity != "error":
            return f"{text}; {self._fill(self.remedy, spell)}"
        return f"{text.removesuffix('.')}. {self._fill(self.remedy, spell)}"

    def _fill(self, template: str, spell: Speller) -> str:
        pieces = []
        for literal, name, spec, conversion in Formatter().parse(template):
            pieces.append(literal)
            if name and name.startswith("--"):
                pieces.append(spell(name[2:].replace("-", "_"), self._option_values(spec or "", spell)))
            elif name:
                pieces.append(self._shown(name, spec or "", conversion, spell))
        return "".join(pieces)

    def _option_values(self, spec: str, spell: Speller) -> list[str]:
        if not spec.startswith("*"):
            return [self._fill(spec, spell)] if spec else []
        values = self.facts[spec[1:]]
        assert isinstance(values, list)
        return [printable(value) for value in values]

    def _shown(self, name: str, spec: str, conversion: str | None, spell: Speller) -> str:
        fact = self.facts[name]
        if isinstance(fact, Message):
            return fact.render(spell)
        if "|" in spec:
            singular, plural = spec.split("|")
            return singular if fact == 1 else plural
        if conversion == "r":
            return quoted(fact)
        return str(fact) if conversion == "s" else printable(format(fact, spec))


Fact = str | int | float | list[str] | Message
Facts = dict[str, Fact]


def _as_fact(value: object) -> Fact:
    """Messages travel between workers, so a fact is one of a few plain types."""
    if type(value) in (int, float) or isinstance(value, Message):
        return value  # type: ignore[return-value]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    return str(value)
