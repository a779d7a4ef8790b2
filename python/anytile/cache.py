"""Makes Triton's disk cache safe to damage: a bad entry is compiled again, and one that cannot be written is kept
in a temporary folder."""

import atexit
import contextlib
import functools
import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anytile.errors import CacheError
from anytile.settings import build_key

_DIGEST_BYTES = hashlib.sha256().digest_size


def seal(data: bytes) -> bytes:
    return data + hashlib.sha256(data).digest()


def unseal(sealed: bytes) -> bytes | None:
    """None if it has been damaged."""
    data = sealed[:-_DIGEST_BYTES]
    return data if seal(data) == sealed else None


def remembered(key: str, name: str, compute: Callable[[], bytes]) -> bytes:
    """The file `name` of the entry `key`, which is computed if it is missing or damaged."""
    import triton

    entry = triton.runtime.cache.get_cache_manager(key)
    if (path := entry.get_file(name)) and not triton.knobs.compilation.always_compile:
        with contextlib.suppress(OSError):
            if (data := unseal(Path(path).read_bytes())) is not None:
                return data
    data = compute()
    entry.put(seal(data), name)
    return data


@functools.cache
def _spare_folder() -> str:
    folder, owner = tempfile.mkdtemp(prefix="anytile-cache-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if owner == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)

    return folder


@functools.cache
def _warn(folder: str, reason: str) -> None:
    warnings.warn(f"Triton's cache, {folder}, cannot be written ({reason}): kernels are not kept", stacklevel=1)


def _elsewhere(entry: Any, error: OSError, write: Callable[[], Any]) -> Any:
    folder, reason = os.path.dirname(entry.cache_dir), error.strerror
    try:
        entry.cache_dir = os.path.join(_spare_folder(), entry.key)
        os.makedirs(entry.cache_dir, exist_ok=True)
        written = write()
    except OSError as second:
        raise CacheError(
            f"error: neither Triton's cache, {folder} ({reason}), nor a temporary folder ({second.strerror}) can be "
            "written\nnote: set TRITON_CACHE_DIR to a folder with room"
        ) from None
    _warn(folder, reason)
    return written


def _digests(files: dict[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(Path(path).read_bytes()).hexdigest() for name, path in files.items()}


# Hooks on Triton's cache keys.


def disk_key(suffix: str, stock: Callable[..., str], source: Any, *rest: Any, **options: Any) -> str:
    """Triton's key leaves out the kernel's file, which errors and reports name."""
    try:
        file = source.fn.fn.__code__.co_filename
    except AttributeError:  # The source is IR.
        file = None
    return f"{stock(source, *rest, **options)}-{build_key()}{suffix}-{file}"


def wrap_memory_key(stock: Callable[..., str], suffix: str) -> Callable[..., str]:
    """This runs at every launch, so it remembers its keys, and does not print the options as Triton does."""

    def memory_key(keys: dict[Any, str], specialised: list[Any], options: dict[str, Any]) -> str:
        parts = suffix, *specialised, *options.items()
        try:
            return keys[parts]
        except KeyError:
            keys[parts] = stock(keys, specialised, options) + suffix
            return keys[parts]
        except TypeError:  # An option such as `extern_libs` cannot be hashed.
            return stock(keys, specialised, options) + suffix

    return memory_key


# Hooks on `FileCacheManager`, each named after its method.


def init(stock: Callable[..., None], entry: Any, key: str, override: bool = False, dump: bool = False) -> None:
    entry.is_disposable = not (override or dump)
    try:
        stock(entry, key, override, dump)
    except OSError as error:
        if not entry.is_disposable:
            raise
        _elsewhere(entry, error, lambda: None)


def put(stock: Callable[..., str], entry: Any, *args: Any, **options: Any) -> str:
    try:
        return stock(entry, *args, **options)
    except OSError as error:
        if not getattr(entry, "is_disposable", False):
            raise
        return str(_elsewhere(entry, error, lambda: stock(entry, *args, **options)))


def put_group(stock: Callable[..., str], entry: Any, name: str, files: dict[str, str]) -> str:
    return str(entry.put(json.dumps({"child_paths": files, "digests": _digests(files)}), f"__grp__{name}"))


def get_group(stock: Callable[..., Any], entry: Any, name: str) -> dict[str, str] | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        group = json.loads(Path(entry.cache_dir, f"__grp__{name}").read_bytes())
        if _digests(group["child_paths"]) == group["digests"]:
            return dict(group["child_paths"])
    return None
