"""The command line's grammar."""

import argparse
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NoReturn

from ..common.errors import UsageError
from ..common.messages import flag
from ..common.text import printable
from ..transforms.core.options import RESHARD_OPTIONS, SPECS
from .option_groups import GROUPS

_MAIN = """examples:
  shardwright build photos -o out --resize 224
  shardwright report out -o out.html
  shardwright build --help

Shardwright turns images and their labels into balanced, verified TFRecord shards."""

_BUILD = """examples:
  shardwright build photos -o out --resize 224
  shardwright build pets -o out --split train=0.8,validation=0.2 --stratify
  shardwright build labels.csv --image-root images -o out --skip-missing
  shardwright build images --join mask=masks -o out --resize 512
  shardwright build coco -o out --resize 640

Builds balanced, verified TFRecord shards from images and their labels.
Beam's own options, such as --runner DataflowRunner, are passed on to Beam."""

_RESHARD = """examples:
  shardwright reshard inherited -o out --shards 4
  shardwright reshard 'inherited/*.tfrecord' -o out --shard-size 256MB

Copies any TFRecords, unchanged, into balanced, shuffled, verified shards.
Beam's own options are passed on to Beam."""

_EXPORT = """examples:
  shardwright export out -o copy --to folders
  shardwright export out -o hub-copy --to parquet

Writes a dataset in another format, with its splits and classes. `build` reads
the result back."""

_VERIFY = """examples:
  shardwright verify out
  shardwright verify out --deep
  shardwright verify 'inherited/*.tfrecord' --expect 5

Counts and checks every record. The exit status is 1 if anything is wrong."""

_INFO = """examples:
  shardwright info out
  shardwright info out --stats
  shardwright info inherited --json

Describes a dataset. For other people's TFRecords, it infers the schema and
prints a parse function."""

_REPORT = """examples:
  shardwright report out -o out.html
  shardwright report out -o cats.html --class cat

Writes one HTML page with sample images by class, class counts, duplicates and bad rows."""

_VERSIONS = """examples:
  shardwright versions out
  shardwright versions out --tag paper

Lists a dataset's versions. OUT@3 or OUT@paper names one of them, wherever a
dataset is read."""
_DIFF = """examples:
  shardwright diff out@1 out

Lists each file that was added, removed, relabelled, edited or moved between
two datasets, with its old and new labels and split."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{printable(message)}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib import metadata  # slow to import, for all other commands

        print(f"shardwright {metadata.version('shardwright')}")
        parser.exit()


def with_negative_values_joined(argv: Sequence[str]) -> list[str]:
    """argparse would take the value of `--window -160,240` for an option."""
    joined: list[str] = []
    for argument in argv:
        if joined[-1:] == [flag("window")] and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _add_options(command: argparse.ArgumentParser, names: Collection[str]) -> None:
    for title, members in GROUPS.items():
        group = command.add_argument_group(title)  # argparse does not show one that stays empty.
        for name in members.split():
            if name in names:
                spec = SPECS[name]
                how: dict[str, Any] = {"action": "append", "metavar": spec.metavar}
                if not spec.metavar:
                    how = {"action": "store_true"}
                group.add_argument(flag(name), default=None, help=spec.help.replace("%", "%%"), **how)


@cache
def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The main parser, and each command's."""
    main = _Parser(prog="shardwright", description=_MAIN)
    main.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = main.add_subparsers(metavar="COMMAND", required=True)

    usage = "shardwright build INPUT... -o OUT [options] [Beam's options]"
    build = commands.add_parser(
        "build", help="build a dataset", description=_BUILD, usage=usage, prog="shardwright build"
    )
    build.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a folder, glob, table, annotation file, array file, archive or dataset; SPLIT=INPUT puts it in one split",
    )
    build.add_argument("-o", "--output", metavar="OUT", help="the dataset's folder: local, gs:// or s3://")
    build.add_argument("--config", metavar="FILE", help="read the input, the output and options from YAML; flags win")
    build.add_argument(
        "--print-config", action="store_true", help="print such a file for this command, and build nothing"
    )
    _add_options(build, SPECS)

    reshard = commands.add_parser(
        "reshard",
        help="copy any TFRecords into balanced, shuffled, verified shards",
        description=_RESHARD,
        usage="shardwright reshard PATH... -o OUT [options]",
    )
    reshard.add_argument(
        "inputs", nargs="+", metavar="PATH", help="a dataset, or TFRecord files, folders or globs, or SPLIT=PATH"
    )
    reshard.add_argument("-o", "--output", required=True, metavar="OUT", help="the folder for the new shards")
    _add_options(reshard, RESHARD_OPTIONS)

    export = commands.add_parser("export", help="write a dataset in another format", description=_EXPORT)
    export.add_argument("dataset", metavar="DATASET", help="a folder that `build` wrote")
    export.add_argument(
        "-o", "--output", required=True, metavar="DIR", help="a new or empty folder, or one in a bucket"
    )
    export.add_argument("--to", required=True, metavar="FORMAT", help="folders, coco, yolo, parquet or webdataset")

    verify = commands.add_parser("verify", help="count and check every record of any TFRecords", description=_VERIFY)
    info = commands.add_parser(
        "info", help="describe a dataset, or infer the schema of any TFRecords", description=_INFO
    )
    for command in (verify, info):
        command.add_argument("paths", nargs="+", metavar="PATH", help="a dataset, or TFRecord files, folders or globs")
        command.add_argument("--json", action="store_true", help="print one JSON object")
    info.add_argument(
        "--stats", action="store_true", help="also measure the channels, and the sizes of images and boxes"
    )
    verify.add_argument("--deep", action="store_true", help="also parse each record and decode each image")
    verify.add_argument("--expect", type=int, metavar="N", help="the number of records there should be in all")

    report = commands.add_parser("report", help="write one HTML page that shows a dataset", description=_REPORT)
    report.add_argument("path", metavar="PATH", help="a dataset")
    report.add_argument("-o", "--output", required=True, metavar="FILE.html", help="the page to write")
    report.add_argument("--class", dest="class_name", metavar="NAME", help="show every record of this class")
    report.add_argument("--names", metavar="FILE", help="show the records that this file lists, with one name a line")
    report.add_argument("--page", type=int, default=1, metavar="N", help="of those, show the Nth thousand")
    versions = commands.add_parser("versions", help="list, tag or restore a dataset's versions", description=_VERSIONS)
    versions.add_argument("dataset", metavar="DATASET", help="a dataset, or one of its versions")
    action = versions.add_mutually_exclusive_group()
    action.add_argument("--tag", metavar="NAME", help="name this version, so that it is never pruned")
    action.add_argument("--untag", metavar="NAME", help="remove a tag")
    action.add_argument("--restore", action="store_true", help="publish this version again, as the newest")
    diff = commands.add_parser("diff", help="list the files in which two datasets differ", description=_DIFF)
    diff.add_argument("old", metavar="OLD", help="a dataset, or a version such as out@3")
    diff.add_argument("new", metavar="NEW", help="the dataset to compare it with")
    for command in (build, reshard, export, versions, diff):
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return main, dict(commands.choices)
