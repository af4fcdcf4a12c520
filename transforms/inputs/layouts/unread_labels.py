"""Stopping a build that would pass over the labels or the splits of its images."""

import re
from collections.abc import Sequence

from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import some_of
from .description import Description
from .inventory import Inventory
from .reading import NotPlain
from .showing import how_to_read, shape_of
from .side_files import agrees_with_folders, find_unread, head, names_splits, split_lists


def check_unlabelled(inventory: Inventory) -> None:
    """For images that would have no labels."""
    unread = find_unread(inventory, "")
    if any(unread):
        raise NotPlain(_passed_over(inventory, unread.tables or unread.sidecars or unread.others))


def check_agree_with_folders(inventory: Inventory) -> None:
    """For class folders. A file about their images must say no more than the folders do."""
    unread = find_unread(inventory, "")
    tables = [path for path in unread.tables if not names_splits(inventory, path)]
    if paths := [path for path in tables if not agrees_with_folders(inventory, path)] or unread.sidecars:
        raise NotPlain(_passed_over(inventory, paths))


def check_unlabelled_split(inventory: Inventory, inside: str, split: str) -> None:
    """For a split without class folders, beside others that have them."""
    if tables := find_unread(inventory, inside).tables:
        joins = [
            Suggestion(
                f"To take the labels of {split} from it", options={"join": [f"{split}={inventory.name_of(tables[0])}"]}
            )
        ]
        # A file without a header is taken to have the label after the image's name.
        width = len(re.split(r"[\t,; ]+", head(inventory, tables[0]).strip().partition("\n")[0].strip()))
        header = ["image", "label", *(f"column_{number + 1}" for number in range(2, width))]
        second = {"join": [f"{split}=label={inventory.name_of(tables[0])}"], "header": header}
        joins.append(Suggestion(f"If its second column holds the labels of {split}", options=second))
        raise UnclearInput(_passed_over(inventory, tables), joins)


def check_split_lists(inventory: Inventory) -> None:
    """For images without splits."""
    if lists := split_lists(inventory):
        text = "{input} has files that name splits ({files}), and all its images would go to train."
        name = inventory.root.name
        problem = Message.error("splits-unread", text, input=name, files=some_of(lists, 3))
        shape = Message.error("shape", "{lines!s}", lines=shape_of(Description(inventory)))
        all_train = Message.error("all-in-train", "To put every image in train, write train={input}.", input=name)
        raise ShardwrightError(problem.followed_by([shape, *how_to_read(inventory, lists), all_train], "\n"))


def _passed_over(inventory: Inventory, paths: Sequence[str]) -> Message:
    text = "{input} has annotation files that would be passed over ({files})."
    return Message.error("labels-unread", text, input=inventory.root.name, files=some_of(paths, 3))
