"""The user's own functions, of --map and --map-image, in a form that reaches the workers of every runner."""

import hashlib
import inspect
import linecache
import os
import pickle
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ...common import storage
from ...common.errors import BadRow, ShardwrightError
from ...common.messages import Message
from ...common.text import printable, shorten


@dataclass(frozen=True)
class UserFunction:
    """It holds the source of a file, or else a pickled function. Its `repr` changes whenever the function does."""

    written: str = field(repr=False)  # FILE.py:NAME, or the function's own name.
    version: str
    content: bytes = field(repr=False)
    path: str = field(default="", repr=False)  # It is empty for a pickled function.

    def __str__(self) -> str:
        return self.written

    def __getstate__(self) -> dict[str, object]:
        """Each process loads the function for itself."""
        return {name: value for name, value in vars(self).items() if name != "_function"}

    @cached_property
    def _function(self) -> Callable[..., object]:
        name = self.written.rpartition(":")[2]
        function: Callable[..., object] = (
            getattr(_run_file(self.path, self.content, self.version), name) if self.path else pickle.loads(self.content)
        )
        return function

    def call(self, option: str, describe_row: Callable[[], str], *arguments: object) -> object:
        """Any exception but BadRow stops the build. It says nothing about the row, so that must not become bad."""
        try:
            return self._function(*arguments)
        except (MemoryError, BadRow):
            raise
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
            lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
            raise ShardwrightError.of(
                "function-failed",
                "{option} {function} failed on {row}\n{trace!s}"
                "Mend the function, and run the same command again. "
                "To leave a row out, return None or raise BadRow.",
                option=Message.option(option),
                function=self.written,
                row=describe_row(),
                trace="".join(lines),
            ) from None

    def wrong_result(self, option: str, row: str, result: str, expected: str) -> ShardwrightError:
        return ShardwrightError.of(
            "function-result-wrong",
            "{option} {function} returned {result} for {row}",
            "It must return {expected}, or None.",
            option=Message.option(option),
            function=self.written,
            result=result,
            row=row,
            expected=expected,
        )


def describe_row(where: str, cells: object) -> str:
    return f"{printable(where)}, for the row {printable(shorten(repr(cells), 500))}"


def read_function(value: object) -> UserFunction:
    """Reads the value of an option. Raises ValueError with the remedy."""
    if callable(value):
        content = _pickled(value)
        return UserFunction(getattr(value, "__name__", type(value).__name__), _hash(content), content)
    written_path, _, name = str(value).rpartition(":")
    if not written_path.endswith(".py") or not name.isidentifier():
        raise ValueError("it takes a file and the name of a function in it, as in steps.py:crop")
    path = storage.absolute(written_path)
    if storage.stat(path) is None:
        raise ValueError("that file does not exist")
    content = storage.read(path)
    function = UserFunction(str(value), _hash(content + name.encode()), content, path)
    try:
        module = _run_file(path, content, function.version)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f" at line {lines[-1]}" if lines else ""
        raise ValueError(f"the file fails{where} with {type(error).__name__}: {printable(str(error))}") from None
    if not callable(getattr(module, name, None)):
        raise ValueError(f"the file has no function {name}")
    return function


def _is_ours(filename: str) -> bool:
    return filename == __file__ or filename == inspect.getsourcefile(cached_property)


def _hash(content: bytes) -> str:
    """This repeats `rows.digest`, because --help imports this module, and must not wait for NumPy."""
    return hashlib.sha256(content).hexdigest()[:32]


def _run_file(path: str, source: bytes, version: str) -> types.ModuleType:
    # A cluster's worker serves many jobs, and the same source in another folder has other neighbours.
    name = f"shardwright_function_{version}_{_hash(os.fsencode(path))[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = path
        # A traceback can then show the lines, even on a worker that lacks the file.
        linecache.cache[path] = (len(source), None, source.decode(errors="replace").splitlines(True), path)
        folder, place = os.path.dirname(path), len(sys.path)
        sys.path.append(folder)  # The file may import its neighbours.
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            # The file may have added entries of its own, which its functions will need.
            with suppress(ValueError):
                del sys.path[sys.path.index(folder, place)]
    return sys.modules[name]


def _pickled(function: object) -> bytes:
    """A function from one of the user's own modules is pickled whole, because workers may lack that module."""
    import cloudpickle

    module = inspect.getmodule(getattr(function, "func", function))  # A functools.partial has a `func`.
    library_folders = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    is_users = module and not (getattr(module, "__file__", None) or library_folders[0]).startswith(library_folders)
    registers = is_users and module and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    if registers:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(function))
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(f"it cannot be sent to the workers ({error}); open such things inside the function") from None
    finally:
        if registers:
            cloudpickle.unregister_pickle_by_value(module)
