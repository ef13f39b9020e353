"""From what a metric reads to the columns of one model. A task's `read` works through this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.metrics.definition import FINITE, Domain
from modelgate.policy.model import Check
from modelgate.table.inputs import Input, ValueType
from modelgate.table.roles import Model

# The ways to read the `column` argument other than as numbers: its type, and whether a row may lack a value.
_COLUMN_READS: dict[str, tuple[ValueType, bool]] = {
    "any value": ("value", False),
    "value or none": ("absence", False),
    "sought value": ("value", True),
    "sought id": ("exact id", True),
    "drifting value": ("any", True),
    "drifting number": ("any", True),
}


def _filled(flags: Array, default: bool) -> Array:
    return np.where(np.isnan(flags), default, flags == 1)


class RowRule(NamedTuple):
    """In each row, `function` of the inputs must lie in `domain`."""

    function: Callable[..., pl.Expr]
    inputs: tuple[Input, ...]
    domain: Domain
    problem: str
    # Which input an error names and quotes; None for the function's value.
    shown: int | None


class Computed(NamedTuple):
    """A column that is costly to make from a row's inputs, so the first pass makes it and keeps it."""

    function: Callable[..., pl.Series]
    inputs: tuple[Input, ...]


class Binding:
    """What one check reads from one model. It is not changed once it has been made."""

    def __init__(self, model: Model, check: Check, compared_with: Binding | None = None) -> None:
        """A baseline's binding is `compared_with` the model's."""
        self.model, self.check, self.call, self.compared_with = model, check, check.rule.call, compared_with
        # What the metric gets: terms by name, and with many classes, each class's own.
        self.terms: dict[str, Term] = {}
        self.classes: dict[str, dict[str, Term]] = {}
        # With one positive class, if the rule gives `class=`: the terms as they are for the other class.
        self.other_class: dict[str, Term] = {}
        self.scores: Mapping[str, Column] = {}
        self.computed: dict[str, Computed] = {}
        # The inputs that must have a value, with the domains that it must lie in.
        self.required: dict[Input, list[Domain]] = {}
        # Those of them whose absence counts against `max_missing`, but removes no row.
        self.keeps_row: set[Input] = set()
        # Those of them that only a sample of the rows has, so that a row without one is not missing.
        self.sampled: set[Input] = set()
        self.optional: set[Input] = set()
        self.by_role: dict[str, Input] = {}
        self.rules: list[RowRule] = []
        self.groups: dict[str, tuple[Input, ...]] = {}
        # Inputs that no two rows may share, and what to do if some do.
        self.unique: dict[tuple[Input, ...], str] = {}
        # Whether the metric is defined on whole queries or series.
        self.is_grouped = False
        # Where decisions come from, in words; and whether that is a prediction column.
        self.decisions: str | None = None
        self.by_prediction = False
        self._inputs: dict[str, Input] = {}

        # With a rollup, it is the totals that must lie in the metric's domains.
        reads = dict.fromkeys(self.call.reads, FINITE) if check.rollup else dict(self.call.reads)
        if check.min_class_rows and not compared_with:
            reads.setdefault("label", FINITE)
        for name, domain in reads.items():
            self._read(name, domain)

    @property
    def truths(self) -> list[Input]:
        return [read for read in self.required if read.part == "truth"]

    @property
    def harness_keys(self) -> dict[str, tuple[Input, ...]]:
        """In a log of lm-evaluation-harness, what tells a row's document, and its filter."""
        columns = self.model.source.columns
        if not all(name in columns for name in ("doc_id", "filter", "filtered_resps")):
            return {}
        # Each task numbers its documents from 0.
        document = tuple(Input(name, "id") for name in ("doc_id", "doc_hash") if name in columns)
        return {"document": document, "filter": (Input("filter", "id"),)}

    def role(self, role: str, domain: Domain = FINITE, *, keeps_row: bool = False) -> Column:
        """The column that plays a role."""
        column = self.column(role, self.model.required_name(role), domain=domain)
        self.by_role[role] = self._inputs[column.key]
        if keeps_row:
            self.keeps_row.add(self.by_role[role])
        return column

    def column(self, role: str, name: str, type: ValueType | None = None, domain: Domain = FINITE) -> Column:
        """One of the columns of a role, as the role's type unless another is given."""
        definition, part = self.model.policy.task.roles[role], self._part(role)
        type = type or definition.type
        if type == "binary" and self.model.policy.positive is None:
            type = "flag"
        read = Input(name, type, part, self.model.side if part == "output" else "")
        return self._require(read, definition.domain, domain)

    def on_a_sample(self, column: Column) -> Column:
        """Lets rows lack this column. It is NaN on those, and the term "graded" is false."""
        self.sampled.add(self._inputs[column.key])
        self.terms["graded"] = apply(np.isfinite, column)
        return column

    def class_columns(self, role: str, domain: Domain = FINITE) -> dict[str, Column]:
        columns = self.model.class_columns(role).items()
        return {name: self.column(role, column, domain=domain) for name, column in columns}

    def class_scores(self, domain: Domain) -> Mapping[str, Column]:
        """The role `scores`. Its classes then come first, so that a column's place is its class's number."""
        self.scores = self.class_columns("scores", domain)
        return self.scores

    def read_all(self, roles: Iterable[str]) -> None:
        """A term for each column of these roles. A baseline must have the same as the model."""
        for role in roles:
            shape = self.model.policy.task.roles[role].shape
            if shape == "one":
                self.terms[role] = self.role(role)
                continue
            if role not in self.model.columns:
                raise self.model.unmapped(role)
            given = self.model.class_columns(role) if shape == "classes" else self.model.columns[role]
            names = (
                given if isinstance(given, Mapping) else dict(enumerate(self.model.columns.names(role), 1))
            )
            self.terms |= {f"{role} {key}": self.column(role, name) for key, name in names.items()}
        others = self.compared_with.terms.keys() - {"label"} if self.compared_with else self.terms.keys()
        if unshared := self.terms.keys() ^ others:
            raise BadData(DataError(f"only one of the model and the baseline has {listed(sorted(unshared))}"))

    def add_classes(self, name: str, terms: Mapping[str, Term]) -> None:
        for each, term in terms.items():
            self.classes.setdefault(each, {})[name] = term

    def group_by(self, role: str, names: Sequence[str]) -> Column:
        """Numbers the combinations of these columns' values from 0."""
        self.groups[role] = tuple(self._inputs[self.column(role, name).key] for name in names)
        return Column(f"\x1f{role}")

    def compute(self, name: str, function: Callable[..., pl.Series], columns: Sequence[Column]) -> Column:
        """Checks that give the same name and columns share it. `function` sees rows before the contract."""
        key = "\x1f".join(["", name, *(column.key for column in columns)])
        self.computed[key] = Computed(function, tuple(self._inputs[column.key] for column in columns))
        return Column(key)

    def own_filter(self) -> Column:
        """The check's own `where`: 1, 0 or NaN."""
        assert self.check.where is not None
        self.optional.add(read := Input(self.check.where, "condition"))
        return Column(read.key)

    def require(
        self,
        function: Callable[..., pl.Expr],
        columns: Iterable[Column],
        domain: Domain,
        problem: str,
        shown: int | None = None,
    ) -> None:
        """Add a clause to the contract about several columns of one row."""
        inputs = tuple(self._inputs[column.key] for column in columns)
        self.rules.append(RowRule(function, inputs, domain, problem, shown))

    def require_unique(self, names: Sequence[str], hint: str) -> None:
        self.unique[tuple(self._inputs[self._require(Input(name, "id")).key] for name in names)] = hint

    def _require(self, read: Input, *domains: Domain) -> Column:
        self.required.setdefault(read, []).extend(domain for domain in domains if domain != FINITE)
        self._inputs[read.key] = read
        return Column(read.key)

    def _part(self, role: str) -> Literal["truth", "output", ""]:
        task = self.model.policy.task
        return "truth" if role in task.truths else "output" if role in task.outputs else ""

    def _read(self, name: str, domain: Domain) -> None:
        kinds = {argument.name: argument.kind for argument in self.call.metric.arguments}
        if name in _COLUMN_READS:
            type, is_optional = _COLUMN_READS[name]
            read = self._named(self.call["column"], type, "" if is_optional else self._side_of())
            if is_optional:
                self.optional.add(read)
            self.terms["column"] = Column(read.key) if is_optional else self._require(read)
        elif name in kinds:
            type = "condition" if kinds[name] == "sql" else "amount"
            self.terms[name] = column = self._require(
                self._named(self.call[name], type, self._side_of()), domain
            )
            if name == "column" and self.call["proxy"]:
                self.on_a_sample(column)
        elif name == "passed" and name not in self.model.policy.task.roles:
            self.terms[name] = self._passed()
        elif name.startswith("column:"):
            own = name.removeprefix("column:")
            self.terms[name] = self._require(self._named(own, "amount", self._side_of(own)), domain)
        elif name == "outputs":
            self.model.policy.task.read_outputs(self)
        elif name != "reference":
            self.model.policy.task.read(self, name, domain)

    def _passed(self) -> Term:
        """Whether a sample passed. One that has no grade counts as whatever makes the rule harder to meet."""
        read = self._named(self.call["column"], "flag", self._side_of())
        self.keeps_row.add(read)
        is_ceiling = self.check.rule.operator in ("<=", "<")
        return apply(_filled, self._require(read), is_ceiling != bool(self.compared_with))

    def _named(self, name: str, type: ValueType, side: str) -> Input:
        """`psi(column=score)` means the column that plays that role, if none has the name itself."""
        model = self.model
        is_role = isinstance(model.columns.get(name), str) and model.policy.task.roles[name].by_name
        if is_role and name not in {*model.available, *model.truth_available}:
            return Input(model.columns[name], type, self._part(name), side)
        return Input(name, type, side=side)

    def _side_of(self, custom_column: str | None = None) -> str:
        """Whether a column that a rule names comes from the baseline's own rows, when this is the baseline.

        If the metric reads an output, the column describes the row, as a price does, and is shared.
        Otherwise it is the model's own result, as a grade is.
        """
        model = self.model
        if not model.policy.task.outputs_read(self.call):
            if model.mapped_only:
                raise PolicyError(
                    f"{self.call} has no baseline in the same rows. Give a baseline file, or its `where`."
                )
            return model.side
        # A user's metric may read anything of a model, such as its latency: a baseline's own comes first.
        return model.side if custom_column and model.holds(custom_column) else ""
