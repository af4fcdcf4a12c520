"""A zip or tar file, as the folder or the manifest inside it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...common import storage
from ...records import splits
from ..core import names
from . import workbooks
from .candidate import Candidate, InputFormat
from .detection.search import find_annotated
from .folder_tree import FolderTree
from .listing import list_folder
from .metadata_folders import metadata_file

_MANIFEST_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".csv.gz", *workbooks.EXTENSIONS)


def _open(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    (archive,) = candidates
    root = replace(archive, path=storage.input_path(archive.path), is_folder=True)
    if (stem := names.base_name(archive.path).lower().partition(".")[0]) in splits.WELL_KNOWN:
        root = replace(root, folder_split=stem)
    listing = list_folder(root.path, root.output)
    if len(listing.folders) == 1 and not any(name[0] != "." for name in listing.files):
        # Packing a folder puts that folder at the top.
        root = root.child(listing.folders[0], is_folder=True)
    tree = FolderTree(root)
    manifests = [name for name in tree.listing("").files if name.lower().endswith(_MANIFEST_EXTENSIONS)]
    is_only_source = len(manifests) == 1 and not tree.has_class_folders("") and not metadata_file(root.path)
    # Beside annotation files, a table is the folder's to interpret.
    if is_only_source and not manifests[0].startswith(("_", ".")) and not find_annotated(tree):
        yield root.child(manifests[0])
    else:
        yield root


FORMAT = InputFormat(lambda candidate: storage.is_archive(candidate.path), _open)
