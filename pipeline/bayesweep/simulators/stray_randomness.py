"""Notices draws from random generators other than the `rng` that a simulator is given."""

import ctypes
import hashlib
import pickle
import random
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

_GENERATORS = np.random.Generator | np.random.RandomState | random.Random
_C_STATE_BYTES = 128  # with this size and the seed 1, C's rand() gives its usual numbers


class Generators:
    """The states of the global generators, and of those at the top of the simulator's modules."""

    made = 0  # how many this process has made or seeded, once `count_new_generators` was called

    def __init__(self, namespaces: Iterable[Mapping[str, Any]]) -> None:
        self._own = {
            name: each
            for names in namespaces
            for name, each in names.items()
            if isinstance(each, _GENERATORS)
        }
        self._before = self._states()

    def used(self) -> dict[str, str]:
        """Return a digest of the state of each generator that has moved since this was made."""
        moved = {n: s for n, s in self._states().items() if s != self._before.get(n)}
        for name, (_, seed) in _global_generators().items():
            if name in moved:  # or a fixed seed would bring it back here, as if it were unused
                seed(secrets.randbits(31))
        return moved

    def _states(self) -> dict[str, str]:
        states = self._own | {name: state() for name, (state, _) in _global_generators().items()}
        return {n: hashlib.sha256(pickle.dumps(each)).hexdigest() for n, each in states.items()}


def count_new_generators() -> None:
    """Count in `Generators.made` each generator that this process makes or seeds.

    It is for a sandbox alone. NumPy offers no hook, but each of its generators makes a lock.
    """

    def counting(function: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any, **keywords: Any) -> Any:
            Generators.made += 1
            return function(*arguments, **keywords)

        return counted

    names = vars(np.random.bit_generator)
    names.update({name: counting(names[name]) for name in names.keys() & {"Lock", "RLock"}})
    random.Random.seed = counting(random.Random.seed)  # type: ignore[method-assign]


def position_of(rng: np.random.Generator) -> str:
    """Return a digest that changes when `rng` is drawn from, or spawns."""
    spawned = getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)
    return hashlib.sha256(pickle.dumps((rng.bit_generator.state, spawned))).hexdigest()


def _global_generators() -> dict[str, tuple[Callable[[], Any], Callable[[int], Any]]]:
    """Return, for each global generator, how to read its state and how to seed it."""
    found: dict[str, Any] = {
        "np.random": (partial(np.random.get_state, legacy=False), np.random.seed),
        "random": (random.getstate, random.seed),
        "C's rand()": _c_generator(),
    }
    if sys.platform != "linux":
        found["C's random()"], found["C's rand()"] = _c_generator(), (_RAND.state, _RAND.seed)
    if numba := sys.modules.get("numba._helperlib"):
        states = {"np.random": numba.rnd_get_np_state_ptr(), "random": numba.rnd_get_py_state_ptr()}
        for name, at in states.items():
            found[f"Numba's {name}"] = partial(numba.rnd_get_state, at), partial(numba.rnd_seed, at)
    return found


class _Rand:
    """C's `rand()` on a BSD such as macOS, where it has a state of its own that cannot be read."""

    def __init__(self) -> None:
        self._next: int | None = None

    def seed(self, seed: int) -> None:
        """Seed it, and note what it will give next."""
        library = ctypes.CDLL(None)
        library.srand(seed)
        self._next = library.rand()
        library.srand(seed)

    def state(self) -> int | None:
        """Return its next number if it has moved since it was seeded, and then seed it anew."""
        found = ctypes.CDLL(None).rand()
        has_moved = self._next not in (None, found)
        self.seed(secrets.randbits(31))
        return found if has_moved else None


_RAND = _Rand()


@cache
def _c_generator() -> tuple[Callable[[], bytes], Callable[[int], Any]]:
    """Return how to read and seed C's generator, which keeps its state where it is told to."""
    library = ctypes.CDLL(None)
    library.malloc.restype = ctypes.c_void_p  # never freed, as C may draw until the very end
    state = ctypes.c_void_p(library.malloc(_C_STATE_BYTES))
    library.initstate(1, state, ctypes.c_size_t(_C_STATE_BYTES))
    return partial(ctypes.string_at, state, _C_STATE_BYTES), library.srandom
