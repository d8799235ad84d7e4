"""One driver per run folder, on any file system that has an atomic mkdir.

Each driver makes the next numbered folder in `.lock`, and the highest number owns the run. To take
over is to make a higher one, so two drivers cannot both win, and the old one sees that it lost.
"""

import getpass
import json
import os
import secrets
import shutil
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import psutil

from bayesweep import posix
from bayesweep.errors import InputError, RunError
from bayesweep.shared_files import read_shared
from bayesweep.store.files import write_atomically

HEARTBEAT_SECONDS = 1.0  # it also carries the progress that `status` shows
# A driver on another host is dead once its heartbeat has stood still for this long.
SILENCE_SECONDS = 20.0
# Beyond this age, no difference between the hosts' clocks can explain the silence.
CERTAINLY_STALE_SECONDS = 900.0


@dataclass
class Owner:
    """The driver that holds a lock, as its owner.json describes it."""

    host: str
    pid: int
    user: str
    # Which process has the pid, and where pids mean the same: not in another container.
    process: str
    pid_space: str
    folder: int  # its inode: a copy of a live folder has no driver
    since: str
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    heartbeat: float = 0.0
    progress: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"process {self.pid} of {self.user} on {self.host}, started {self.since}"

    @property
    def is_here(self) -> bool:
        """Whether it is on this host, where its process can be looked up."""
        return self.host == socket.gethostname() and self.pid_space == _pid_space()

    def seems_alive(self, lock: Path) -> bool:
        """Return whether its process exists or, on another host, its heartbeat is recent."""
        if self.is_here:
            return self.process == _process_identity(self.pid) and self.folder == lock.stat().st_ino
        return time.time() - self.heartbeat < SILENCE_SECONDS


def live_owner(lock: Path) -> Owner | None:
    """Return the lock's owner, if there is one that seems alive."""
    owner = _read_owner(lock, _latest(lock))
    return owner if owner and owner.seems_alive(lock) else None


class Lock:
    """A context that owns a run folder, and keeps up a heartbeat meanwhile."""

    def __init__(self, lock: Path) -> None:
        self._lock = lock
        self._number = 0
        self._stop = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._lock.mkdir(parents=True, exist_ok=True)
        self.owner = _this_process(self._lock)
        while not self._claim():
            pass
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._heart.join()
        if self._is_held():
            shutil.rmtree(self._lock / str(self._number), ignore_errors=True)

    def _is_held(self) -> bool:
        """Return whether this is the owner, by its token: numbers start again on release."""
        owner = _read_owner(self._lock, _latest(self._lock))
        return owner is not None and owner.token == self.owner.token

    def check(self) -> None:
        """Raise RunError if the lock was lost. Call it before every write."""
        if not self._is_held():
            owner = _read_owner(self._lock, _latest(self._lock))
            cause = f"{owner} took it over" if owner else "it was moved, deleted or taken over"
            raise RunError(f"this driver no longer owns {self._lock.parent}: {cause}")

    def _claim(self) -> bool:
        latest = _latest(self._lock)
        if latest and (owner := self._living(latest)):
            raise InputError(
                f"{self._lock.parent} is in use by {owner}. Wait for it, watch it with "
                "`bayesweep status`, or stop it with `bayesweep cancel`."
            )
        self._number = latest + 1
        claim = self._lock / f"claim-{self.owner.token}"
        try:
            claim.mkdir(exist_ok=True)
            self._write(claim)
            claim.rename(self._lock / str(self._number))  # fails on a folder that has an owner
        except OSError:
            if _latest(self._lock) == latest:
                raise
            return False
        finally:
            shutil.rmtree(claim, ignore_errors=True)
        for earlier in self._lock.glob("[0-9]*"):
            if int(earlier.name) < self._number:
                shutil.rmtree(earlier, ignore_errors=True)
        return _latest(self._lock) == self._number

    def _living(self, number: int) -> Owner | None:
        owner = _read_owner(self._lock, number)
        if owner and owner.is_here:
            return owner if owner.seems_alive(self._lock) else None
        if owner is None or time.time() - owner.heartbeat > CERTAINLY_STALE_SECONDS:
            return None
        # The other host's clock may be wrong, so watch for a change instead.
        deadline = time.monotonic() + SILENCE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 4)
            if (now := _read_owner(self._lock, number)) != owner:
                return now
        return None

    def _write(self, folder: Path) -> None:
        self.owner.heartbeat = time.time()
        content = json.dumps(asdict(self.owner)).encode()
        write_atomically(folder / "owner.json", content, durable=False)

    def _beat(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            with suppress(OSError, RunError):  # the next commit reports a full disk or a lost lock
                if self._is_held():
                    self._write(self._lock / str(self._number))


def _latest(lock: Path) -> int:
    return max((int(each.name) for each in lock.glob("[0-9]*")), default=0)


def _read_owner(lock: Path, number: int) -> Owner | None:
    try:
        return Owner(**json.loads(read_shared(lock / str(number) / "owner.json")))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _this_process(lock: Path) -> Owner:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may not know its user's name
        user = f"user {posix.user_id()}"
    pid, since = os.getpid(), time.strftime("%Y-%m-%d %H:%M:%S")
    process, inode = _process_identity(pid), lock.stat().st_ino
    return Owner(socket.gethostname(), pid, user, process, _pid_space(), inode, since)


def _process_identity(pid: int) -> str:
    """Return a process's start, counted from boot so that setting the clock does not move it."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return ""
        return f"{process.create_time() - psutil.boot_time() * psutil.LINUX:.1f}"
    except psutil.Error:
        return ""


def _pid_space() -> str:
    namespace = Path("/proc/self/ns/pid")
    return str(namespace.readlink()) if namespace.exists() else ""
