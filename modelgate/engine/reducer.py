"""How metrics ask for summaries, and what an engine must offer to compute them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from modelgate.engine.threads import in_parallel

if TYPE_CHECKING:
    import polars as pl

    from modelgate.engine.rows import Batch
    from modelgate.engine.view import Selection

T = TypeVar("T")
U = TypeVar("U")
# So many states are merged at a time.
FAN_IN = 8


class Reducer(ABC):
    """A statistic whose parts merge, so that batches, files and Spark partitions are the same case."""

    @property
    def width(self) -> int:
        """About how many numbers a state holds. Wide states are worth computing from larger batches."""
        return 1

    @abstractmethod
    def partial(self, batch: Batch) -> Any:
        """The state for one batch."""

    @abstractmethod
    def merge(self, parts: list[Any]) -> Any:
        """One state from one or more."""

    def finish(self, state: Any) -> Any:
        """The answer, from a state that `merge` returned."""
        return state

    def implied(self, answer: Any) -> Mapping[Need, Any]:
        """The answers to other needs that follow from this one's, and so need no pass."""
        return {}


class Need(Protocol):
    """A hashable request for a summary: a Reducer, a curve (Ordered) or whole groups (Grouped)."""

    @property
    def selection(self) -> Selection: ...


# A computation that yields the needs of its next pass over the data, and is sent their answers.
Plan = Generator[Sequence[Need], Sequence[Any], T]
Step = Callable[["pl.DataFrame"], "pl.DataFrame"]
# Whether to hold a table between passes. One that will be joined or grouped is all in memory anyway.
Keep = Literal["no", "if small", "if it fits"]


class Batches(Protocol):
    """A table as an engine holds it."""

    def answer(self, needs: Sequence[Need | Reducer]) -> list[Any]:
        """Compute all of these, in one pass where possible."""

    def map(self, step: Step, *, keep: Keep = "no") -> Batches:
        """The table with `step` applied to each batch."""

    def first_pass(self, reducers: Sequence[Reducer], then: Step, *, keep: Keep) -> tuple[list[Any], Batches]:
        """`answer(reducers)` and `map(then)` from one read, for a table that is about to be reused."""

    def sized(self, rows: int) -> Batches:
        """The table, now that its number of rows is known. That can spare a pass which only counts them."""

    def numbered(self, column: str) -> Batches:
        """The table with a column of row numbers from 1; all 0 where rows have no order."""

    def require_room(self, values: int, purpose: str) -> None:
        """Refuse if so many of the table's values cannot be brought together in this process."""

    def join(self, other: Batches, on: Sequence[str], whole: str | None = None) -> Batches:
        """The full outer join on keys that are unique in `other`. Keys of unlike types match as text.

        Rows that share the key `whole` end in one batch.
        """

    def regrouped(self, key: str) -> Batches:
        """The table with all rows that share a value of `key` in one batch."""

    def repeated(self, columns: Sequence[str], examples: int) -> tuple[int, pl.DataFrame]:
        """How many rows repeat an earlier row's `columns`, and the first few of them."""


def together(plans: Iterable[Plan[T]]) -> Plan[list[T]]:
    """Advance plans in step, so that they share each pass over the data."""
    running = dict(enumerate(plans))
    answers: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, T] = {}
    while True:
        asked: dict[int, Sequence[Need]] = {}
        for index, answer in answers.items():
            try:
                asked[index] = running[index].send(answer)
            except StopIteration as done:
                results[index] = done.value
        if not asked:
            return [results[index] for index in running]
        given = iter((yield [need for needs in asked.values() for need in needs]))
        answers = {index: [next(given) for _ in needs] for index, needs in asked.items()}


def both(first: Plan[T], second: Plan[U]) -> Plan[tuple[T, U]]:
    """`together`, for two plans of different types."""
    plans: list[Plan[Any]] = [first, second]
    one, other = yield from together(plans)
    return one, other


def ask(need: Need) -> Plan[Any]:
    (answer,) = yield [need]
    return answer


class Engine:
    """Runs plans, and computes each need once."""

    def __init__(self) -> None:
        self._known: dict[Need, Any] = {}

    def run(self, plan: Plan[T], answers: Any = None) -> T:
        """A plan that has been started elsewhere goes on from the `answers` to what it last asked."""
        while True:
            try:
                needs = plan.send(answers)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            self._compute([need for need in dict.fromkeys(needs) if need not in self._known])
            answers = [self._known[need] for need in needs]

    def _compute(self, needs: list[Need]) -> None:
        # Needs with the same rows come together, so that a batch selects those rows once.
        needs.sort(key=lambda need: (need.selection.keep or "", need.selection.slice or ""))
        for table in dict.fromkeys(need.selection.table for need in needs):
            own = [need for need in needs if need.selection.table is table]
            for need, answer in zip(own, table.answer(own), strict=True):
                self._known[need] = answer
                if isinstance(need, Reducer):
                    for other, implied in need.implied(answer).items():
                        self._known.setdefault(other, implied)


def merge_all(reducers: Sequence[Reducer], partials: Iterable[Sequence[Any]]) -> list[Any]:
    """Merge partial states as a tree, so that few are held at once and each is merged only a few times."""

    def merged(group: Sequence[Sequence[Any]]) -> list[Any]:
        parts = zip(reducers, zip(*group, strict=True), strict=True)
        return list(in_parallel(lambda job: job[0].merge(list(job[1])), parts))

    stack: list[Sequence[Any]] = []
    for count, states in enumerate(partials, start=1):
        stack.append(states)
        full = count
        while full % FAN_IN == 0:
            stack[-FAN_IN:] = [merged(stack[-FAN_IN:])]
            full //= FAN_IN
    if count == 1:
        return [reducer.merge([state]) for reducer, state in zip(reducers, stack[0], strict=True)]
    return list(stack[0]) if len(stack) == 1 else merged(stack)
