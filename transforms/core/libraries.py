"""The versions of the libraries that decide what a record holds."""

from functools import cache
from importlib import metadata

_LIBRARIES = (
    *("shardwright", "pillow", "simplejpeg", "cykooz.resizer", "pillow-heif", "deflate", "pycocotools"),
    *("imagecodecs", "pydicom", "tifffile"),
)


@cache
def library_versions() -> dict[str, str]:
    """Those that are not installed are left out."""
    versions = {}
    for name in _LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions
