"""Writes that survive a kill or a power cut: a file is its old self or its new one."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bayesweep import posix
from bayesweep.errors import RunError

PARTIAL = ".partial"

_STORAGE_FAULTS = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "the disk quota is used up. Free some space",
    errno.EFBIG: "a limit on file size was reached. Raise it",
    errno.EROFS: "the folder is read-only. Make it writable",
    errno.EACCES: "the folder is read-only for this user. Make it writable",
    errno.EPERM: "the folder is read-only for this user. Make it writable",
}


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace a file. The new name is durable only once its folder is synced."""
    with replacing(path, durable=durable) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a new file, which takes this one's place once it is whole."""
    partial = path.with_name(f".{secrets.token_hex(6)}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                posix.flush(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_if_changed(path: Path, content: bytes) -> None:
    """Write a file durably, unless it already has this content."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    sync(path.parent)


def discard(folder: Path) -> None:
    """Delete a folder, renamed first so that half of it is never seen."""
    if folder.exists():
        renamed = folder.with_name(f".discarded{PARTIAL}")
        shutil.rmtree(renamed, ignore_errors=True)
        shutil.rmtree(folder.rename(renamed))


def sync(path: Path) -> None:
    """Make a file's content, or a folder's entries, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        posix.flush(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


@contextmanager
def explaining_storage_faults(folder: Path) -> Iterator[None]:
    """Turn a full disk, a quota or a read-only folder into a RunError that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno not in _STORAGE_FAULTS:
            raise
        raise RunError(
            f"cannot write to {folder}: {_STORAGE_FAULTS[error.errno]}, then run the same command "
            f"again. What was committed is safe. ({error})"
        ) from error
