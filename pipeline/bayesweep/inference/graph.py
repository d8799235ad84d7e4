"""Dask graphs that visit a model's chunks and merge what they find, always in the same order."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import dask
from dask.callbacks import Callback

from bayesweep.posix import release_memory
from bayesweep.waiting import at_step

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "Client | None"
Span = tuple[int, int]
T = TypeVar("T")

SPANS_PER_TASK = 8
FAN_IN = 4


def fold(
    visit: Callable[[Any, Span], T],
    merge: Callable[[T, T], T],
    arguments: Any,
    spans: Sequence[Span],
) -> Any:
    """Return the delayed merge of `visit(arguments, span)` over one or more spans.

    The tree depends on the spans alone, so sums round alike under every scheduler.
    """
    shared = dask.delayed(Opaque(arguments), traverse=False)
    level = [
        dask.delayed(_visit_all)(visit, merge, shared, Opaque(spans[i : i + SPANS_PER_TASK]))
        for i in range(0, len(spans), SPANS_PER_TASK)
    ]
    while len(level) > 1:
        groups = [level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN)]
        level = [dask.delayed(reduce)(merge, group) for group in groups]
    return level[0]


def compute(graphs: Mapping[str, Any], scheduler: Scheduler) -> dict[str, Any]:
    """Run graphs on this client or in threads, never on a client that is merely the default."""
    with Callback(pretask=_show_share):  # which only threads call
        results = dask.compute(
            *graphs.values(), scheduler=scheduler or "threads", optimize_graph=False
        )
    at_step("")
    release_memory()
    return dict(zip(graphs, results, strict=True))


def add_by_key(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    """Merge two dictionaries, adding the values of the keys that both have."""
    return first | {
        key: first[key] + each if key in first else each for key, each in second.items()
    }


class Opaque:
    """A wrapper that stops Dask from taking a value apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _show_share(_key: Any, _graph: Any, state: dict[str, Any]) -> None:
    tasks = sum(len(state[each]) for each in ("finished", "running", "ready", "waiting"))
    at_step(f"{len(state['finished']) / tasks:.0%} through a pass over the rows")


def _visit_all(visit: Callable, merge: Callable, arguments: Opaque, spans: Opaque) -> Any:
    return reduce(merge, (visit(arguments.value, span) for span in spans.value))
