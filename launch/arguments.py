"""The command line's grammar."""

import argparse
from collections.abc import Collection
from typing import Any, NoReturn

from ..common.errors import UsageError
from ..common.text import printable
from ..transforms.core.options import RESHARD_OPTIONS, SPECS, flag

_BUILD = """Builds balanced, verified TFRecord shards. Options that show [NAME=] may be repeated.
Beam's own options, such as --runner DataflowRunner, pass through."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{printable(message)}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib import metadata  # slow to import, for all other commands

        print(f"shardwright {metadata.version('shardwright')}")
        parser.exit()


def _add_options(command: argparse.ArgumentParser, names: Collection[str]) -> None:
    titles = dict.fromkeys(SPECS[name].group for name in names)
    groups = {title: command.add_argument_group(title) for title in titles}
    for name in names:
        spec = SPECS[name]
        settings: dict[str, Any] = {"action": "store_true"}
        if spec.metavar:
            settings = {"metavar": spec.metavar, "action": "append" if spec.repeats else "store"}
        groups[spec.group].add_argument(flag(name), default=None, help=spec.help.replace("%", "%%"), **settings)


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The main parser, and each command's."""
    main = _Parser(
        prog="shardwright", description="Turns images and their labels into balanced, verified TFRecord shards."
    )
    main.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = main.add_subparsers(metavar="COMMAND", required=True)

    usage = "shardwright build INPUT... -o OUT [options] [Beam's options]"
    build = commands.add_parser(
        "build", help="build a dataset", description=_BUILD, usage=usage, prog="shardwright build"
    )
    build.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a folder, glob, manifest or array file, or SPLIT=INPUT"
    )
    build.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="the dataset's folder: local, gs:// or s3://"
    )
    _add_options(build, SPECS)

    reshard = commands.add_parser(
        "reshard",
        help="copy any TFRecords into balanced, shuffled, verified shards",
        description="Copies records, unchanged, into balanced, shuffled, verified shards. Beam's options pass through.",
    )
    reshard.add_argument(
        "inputs", nargs="+", metavar="PATH", help="a dataset, or TFRecord files, folders or globs, or SPLIT=PATH"
    )
    reshard.add_argument("-o", "--output", required=True, metavar="OUT", help="the folder for the new shards")
    _add_options(reshard, RESHARD_OPTIONS)

    verify = commands.add_parser("verify", help="count and check every record of any TFRecords")
    info = commands.add_parser("info", help="describe a dataset, or infer the schema of any TFRecords")
    for command in (verify, info):
        command.add_argument("paths", nargs="+", metavar="PATH", help="a dataset, or TFRecord files, folders or globs")
        command.add_argument("--json", action="store_true", help="print one JSON object")
    verify.add_argument("--deep", action="store_true", help="also parse each record and decode each image")
    verify.add_argument("--expect", type=int, metavar="N", help="the number of records there should be in all")

    report = commands.add_parser("report", help="write one HTML page that shows a dataset")
    report.add_argument("path", metavar="PATH", help="a dataset")
    report.add_argument("-o", "--output", required=True, metavar="FILE.html", help="the page to write")
    return main, dict(commands.choices)
