"""Finds the table that each name comes from, and refuses an output that is made of the truth."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from modelgate.errors import DataError, listed
from modelgate.policy.model import Policy
from modelgate.policy.sql import columns_read, with_sources
from modelgate.readers.source import Source, no_such_column
from modelgate.table.columns import DATA, LABELS, Column, Derived, Stored
from modelgate.table.inputs import Input

_OPTIONS = ("label", "target", "score", "prediction")


class Origins:
    """Resolves names against one model's predictions and their labels. What is wrong goes into `errors`."""

    def __init__(
        self,
        policy: Policy,
        data: Source,
        labels: Source | None = None,
        *,
        ids: Collection[str] = (),
        truths: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> None:
        self.errors: dict[DataError, None] = {}
        self._policy, self._ids, self._truths, self._outputs = policy, ids, set(truths), set(outputs)
        self._sources = {DATA: data, LABELS: labels} if labels else {DATA: data}
        self._columns = {table: set(source.columns) for table, source in self._sources.items()}
        self._derived = list(policy.derive)
        # Where a name is looked for first when a slice or a filter reads it. Later entries win.
        self._first = dict.fromkeys(with_sources(truths, policy.derive), LABELS)
        self._first |= dict.fromkeys(with_sources(outputs, policy.derive), DATA)
        self._first |= dict.fromkeys(truths, LABELS)
        self._resolved: dict[tuple[str, str | None, bool], Derived] = {}

    def column(self, read: Input) -> Column:
        first = {"truth": LABELS, "output": DATA}.get(read.part)
        column = self._resolve(read, first, only=False)
        for stored in sorted(column.stored, key=lambda each: each.name):
            if stored.name not in self._columns[stored.table]:
                self.errors[self._absent(stored, in_sql=stored is not column)] = None
        if LABELS in self._sources and self._has_all(column):
            if read.part == "truth":
                self._require_own(read, column, LABELS, "the truth")
            elif read.part == "output" or (read.name in self._outputs and read.name not in self._truths):
                self._require_own(read, column, DATA, "a model's output")
        return column

    def wholly_from(self, table: str, read: Input) -> Column | None:
        """The input as that table alone gives it, if it can."""
        column = self._resolve(read, table, only=True) if table in self._sources else None
        return column if column and self._has_all(column) else None

    def is_made_of(self, column: Column, truth: Column) -> bool:
        """Whether the column reads all that makes the truth. The two may share the rest, such as a unit."""
        essential = {each for each in truth.stored if each.table == LABELS} or truth.stored
        return bool(essential) and essential <= column.stored

    def reads_truth(self, column: Column) -> bool:
        truths = (self._resolve(Input(name, "any"), LABELS, only=False) for name in self._truths)
        return any(self.is_made_of(column, truth) for truth in truths)

    def reads_output(self, column: Column) -> bool:
        outputs = with_sources(self._outputs, self._policy.derive)
        return any(each.table == DATA and each.name in outputs for each in column.stored)

    def refuse_leak(self, output: Column, truth: Column, *, of_baseline: bool) -> None:
        """A baseline may be an ingredient of the truth, as a list price is of the price paid."""
        if not self._has_all(truth):
            return
        if self.is_made_of(output, truth):
            name, problem = output.name, f'is a model\'s output, and is made of the truth, "{truth.name}"'
            hint = "An output must not read the truth. Map or derive it from the model's own columns."
        elif not of_baseline and output.stored and output.stored <= truth.stored:
            name, problem = truth.name, f'is the truth, and is made of the model\'s output, "{output.name}"'
            hint = (
                "The truth must not read an output. Check that its own columns are there, under these names."
            )
        else:
            return
        if LABELS not in self._sources:
            hint += " If the truth is in another table, give that as --labels or `labels:`."
        self.errors[DataError(problem, name, hint=hint, source=self._sources[DATA].name)] = None

    def _has_all(self, column: Column) -> bool:
        return all(each.name in self._columns[each.table] for each in column.stored)

    def _resolve(self, read: Input, first: str | None, *, only: bool) -> Column:
        if read.type == "condition":
            return self._sql(read.name, read.name, first, only, len(self._derived))
        return self._name(read.name, first, only, len(self._derived))

    def _sql(self, name: str, sql: str, first: str | None, only: bool, above: int) -> Derived:
        return Derived(name, sql, {each: self._name(each, first, only, above) for each in columns_read(sql)})

    def _name(self, name: str, first: str | None, only: bool, above: int) -> Column:
        """Looks in the table `first` before the other, or with `only` nowhere else.

        A derived column can read only those that are defined before it, and `above` is their number.
        """
        is_truth, is_output = name in self._truths, name in self._outputs
        if first is None and is_truth and is_output and LABELS in self._sources:
            problem = "is both the truth and a model's output, so a rule, slice or filter cannot name it"
            hint = (
                f"Derive a name for each, as in derive: {{actual: {name}, forecast: {name}}}, and map those."
            )
            self.errors[DataError(problem, name, hint=hint, source=self._sources[DATA].name)] = None
        first = first or self._first.get(name)
        if name not in self._derived[:above]:
            return self._stored(name, first or DATA, only)
        if is_truth and not is_output and not only:
            first = LABELS
        if (key := (name, first, only)) not in self._resolved:
            sql = self._policy.derive[name]
            self._resolved[key] = self._sql(name, sql, first, only, self._derived.index(name))
        return self._resolved[key]

    def _stored(self, name: str, first: str, only: bool) -> Stored:
        if first not in self._sources or (name in self._ids and not only):
            first = DATA
        holders = (table for table in (first, *self._sources) if name in self._columns[table])
        table = first if only else next(holders, first)
        return Stored(table, name, self._sources[table])

    def _require_own(self, read: Input, column: Column, table: str, what: str) -> None:
        if any(each.table == table and each.name not in self._ids for each in column.stored):
            return
        own, names = self._sources[table], sorted({each.name for each in column.stored})
        if isinstance(column, Stored):
            error = self._absent(Stored(table, read.name, own), in_sql=False)
        else:
            hint = f"It reads {listed(names) or 'none'}. This table's columns are: {listed(own.columns)}."
            error = DataError(
                f"is {what}, and reads no column of this table", read.name, hint=hint, source=own.name
            )
        self.errors[error] = None

    def _absent(self, stored: Stored, *, in_sql: bool) -> DataError:
        name, how = stored.name, ""
        if (role := self._policy.task.roles.get(name)) and role.by_name:
            option = f"--{name} or " if name in _OPTIONS else ""
            how = f" Map the role to its column with {option}`columns: {{{name}: ...}}`."
        if name == "label" and "target" in stored.source.columns:
            how += " If the model predicts a number, set `task: regression`."
        if name == "prediction":
            how += ' A classifier\'s decisions can also come from the role "score".'
        if isinstance(mapped := self._policy.columns.get(name), str) and mapped != name:
            how = f' Here it needs the name of a column, not of a role: write "{mapped}".'
        if in_sql:
            how += f" If it is meant as text, SQL needs single quotes: '{name}'."
        return no_such_column(name, stored.source.columns, stored.source.name, how)
