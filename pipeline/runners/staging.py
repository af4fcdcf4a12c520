"""A wheel of the running package, for Dataflow's workers. It needs no source tree, build tool or network."""

import atexit
import base64
import hashlib
import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ...transforms.core.libraries import library_versions

_FOLDERS = ("pipeline", "transforms", "reader", "records", "common")  # workers have no use for the command line


def _requirements(extras: set[str]) -> list[str]:
    """The package's own, as they are installed here: other versions could give other bytes, or not run at all.

    Besides `extras`, it has those of any extra whose library shapes a record.
    """
    shaping, needed = set(map(canonicalize_name, library_versions())), []
    for requirement in map(Requirement, metadata.requires("shardwright") or []):
        name = canonicalize_name(requirement.name)
        if extra := re.search(r"extra == \"(\w+)", str(requirement.marker)):
            if extra[1] not in extras and (extra[1] == "dev" or name not in shaping):
                continue
            requirement.marker = None
        with suppress(metadata.PackageNotFoundError):
            requirement.specifier = SpecifierSet(f"=={metadata.version(name).partition('+')[0]}")
        needed.append(str(requirement))
    return needed


def write_wheel(folder: Path, extras: set[str]) -> Path:
    version = metadata.version("shardwright")
    files: dict[str, bytes] = {}
    for name in _FOLDERS:
        root = Path(import_module(f"shardwright.{name}").__path__[0])
        files |= {
            f"shardwright/{name}/{path.relative_to(root).as_posix()}": path.read_bytes()
            for path in sorted(root.rglob("*.py"))
        }
    info = f"shardwright-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", "Name: shardwright", f"Version: {version}"]
    files[f"{info}/METADATA"] = "\n".join(
        [*headers, *(f"Requires-Dist: {r}" for r in _requirements(extras)), ""]
    ).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: shardwright\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b'=').decode()},{len(data)}\n"
        for name, data in files.items()
    ]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    path = folder / f"shardwright-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def staging_args() -> list[str]:
    """Beam's flags that put Shardwright on Dataflow's workers, for a pipeline of your own.

    Example:
        options = PipelineOptions([*sys.argv[1:], *staging_args()])
    """
    folder = tempfile.mkdtemp(prefix="shardwright-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    extras = {"gcp", "aws"} if find_spec("boto3") else {"gcp"}
    return [f"--extra_package={write_wheel(Path(folder), extras)}"]
