"""A sandbox's process together with the programs that it starts."""

import time
from contextlib import suppress

import psutil

from bayesweep import posix

SCAN_SECONDS = 0.25  # a program that leaves the group is unguarded until the next scan
SCAN_SHARE = 0.01  # of the time, at most: a scan reads all the host's processes


class ProcessTree:
    """The programs that a sandbox has started, with a watchdog that ends them if need be."""

    def __init__(self, scratch: str) -> None:
        self._watchdog = posix.start_watchdog(scratch)
        self.group = self._watchdog.pid
        self._programs: set[psutil.Process] = set()
        self._left: list[int] = []
        self._next_scan = time.monotonic() + SCAN_SECONDS

    def watch(self, root: psutil.Process, is_resting: bool = False) -> None:
        """Look for new programs, and tell the watchdog of those that have left the group.

        Before a rest, forget programs that have ended, lest their numbers be used again.
        """
        if (began := time.monotonic()) > self._next_scan:
            with suppress(psutil.Error):
                self._programs.update(root.children(recursive=True))
            now = time.monotonic()
            self._next_scan = now + max(SCAN_SECONDS, (now - began) / SCAN_SHARE)
        elif not (is_resting or self._left):
            return
        self._programs = {each for each in self._programs if each.is_running()}
        with suppress(OSError, ValueError):  # a program has just ended, or the tree has
            left = sorted(p.pid for p in self._programs if posix.group_of(p.pid) != self.group)
            if left != self._left and self._watchdog.stdin:
                self._watchdog.stdin.write(f"{' '.join(map(str, left))}\n".encode())
                self._left = left

    def exceeds(self, root: psutil.Process, limit: int) -> bool:
        """Return whether the process and its programs together use more than `limit` bytes."""
        members = [root, *self._programs]
        if sum(_memory(each, False) for each in members) <= limit:
            return False
        return not self._programs or sum(_memory(each, True) for each in members) > limit

    def kill(self) -> None:
        """End the programs, and the whole process group."""
        for program in list(self._programs):
            with suppress(psutil.Error):
                program.kill()
        if self._watchdog.returncode is None:
            posix.kill_group(self.group)
        self._watchdog.wait()
        if self._watchdog.stdin:
            self._watchdog.stdin.close()


def _memory(process: psutil.Process, shared_once: bool) -> int:
    """Return the bytes that a process uses.

    Forked processes share pages. To count those only once is exact, but slow.
    """
    with suppress(psutil.Error):
        with suppress(psutil.AccessDenied):  # as macOS does for any other process
            if shared_once:
                sizes = process.memory_full_info()
                return getattr(sizes, "pss", sizes.uss)
        return process.memory_info().rss
    return 0
