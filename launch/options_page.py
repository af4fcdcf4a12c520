"""docs/options.md, which follows from the options' one declaration. Run it to print the page."""

from ..common.messages import flag
from ..transforms.core.options import RESHARD_OPTIONS, SPECS

_INTRODUCTION = """# Options

These are the options of `shardwright build`. In Python each is a keyword of `build`, with underscores, as in
`max_bad=3`. An option with † also applies to `shardwright reshard`.

<!-- Do not edit this page. Write it again with: python -m shardwright.launch.options_page > docs/options.md -->
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for group in dict.fromkeys(spec.group for spec in SPECS.values()):
        lines += [f"## {group.capitalize()}", "", "| Option | Meaning |", "|---|---|"]
        for name, spec in SPECS.items():
            if spec.group == group:
                usage = f"{flag(name)} {spec.metavar}".strip().replace("|", "\\|")
                mark = " †" if name in RESHARD_OPTIONS else ""
                repeats = " It may be repeated." if spec.repeats else ""
                lines.append(f"| `{usage}`{mark} | {spec.help[0].upper()}{spec.help[1:]}.{repeats} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
