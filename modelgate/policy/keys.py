"""The keys of a policy file."""

from collections.abc import Mapping
from typing import Any, cast, get_args

from modelgate.policy import layouts
from modelgate.policy.layouts import CLASSES, TEXT, Key, Layout, Many, Named, Section, Value, one_of
from modelgate.policy.model import WatchPeriod
from modelgate.policy.schema import ALIASES, ARGUMENTS, family_of
from modelgate.policy.values import Mistake
from modelgate.tasks import registry
from modelgate.tasks.base import Task

_INCONCLUSIVE = Key(one_of("block", "pass"), "Whether a sample too small to tell blocks. Default: block.")
_ROLE_SHAPES: dict[str, Layout] = {
    "one": TEXT,
    "list": Many(TEXT),
    "classes": CLASSES,
    "quantiles": layouts.QUANTILES,
}

READ: Section = {
    "encoding": Key(layouts.ENCODING, "The encoding of text files. Default: utf-8."),
    "sheet": Key(TEXT, "The sheet of a workbook."),
    "records": Key(TEXT, "The list of rows inside a JSON document, such as results.results."),
    "separator": Key(layouts.SEPARATOR, "The character between fields, or the word tab."),
    "decimal": Key(one_of(".", ","), "The decimal mark."),
    "types": Key(Named(one_of("text", "number")), "Columns to read as text or number."),
    "time_format": Key(TEXT, "How times are spelled if not as ISO 8601, such as %d/%m/%Y."),
}

WAIVER: Section = {
    "until": Key(layouts.DAY, "The last day on which the waiver holds.", required=True),
    "reason": Key(TEXT, "Why the check may fail until then.", required=True),
    "slice": Key(layouts.SLICE, "The one slice to waive. Default: the whole check."),
    "approved_by": Key(TEXT, "Who agreed to the waiver."),
}

CHECK: Section = {
    "check": Key(
        Many(TEXT), "A rule, such as recall >= 0.8, or a list that shares the options.", required=True
    ),
    "name": Key(TEXT, "What reports call the check."),
    "severity": Key(one_of("error", "warn"), "warn reports a failure without blocking."),
    "by": Key(
        Many(layouts.BY),
        "Slice by a column, or by month(column), decile(column) and so on. A list is a cross.",
    ),
    "min_rows": Key(layouts.COUNT, "Skip slices with fewer rows."),
    "min_class_rows": Key(layouts.COUNT, "Skip slices with fewer rows of the rarer true class."),
    "expect": Key(Many(layouts.SLICE), "Slices that must be present."),
    "waiver": Key(Many(WAIVER), "Let the check, or one slice of it, fail until a date."),
    "confidence": Key(layouts.CONFIDENCE, "Let the interval at this level decide, or off."),
    "inconclusive": _INCONCLUSIVE,
    "where": Key(layouts.CONDITION, "The rows that this check reads, as a SQL condition."),
    "last": Key(layouts.DURATION, "Read only rows this recent, such as 30d."),
    "weight": Key(TEXT, "The column that weighs the rows of this check, in place of the role weight."),
    "rollup": Key(Many(TEXT), "Add up targets and predictions within each group of these columns first."),
    "watch": Key(one_of(*get_args(WatchPeriod)), "Gather evidence against the bar period by period."),
    "owner": Key(TEXT, "Who answers for the check."),
    "description": Key(TEXT, "Why the check is there."),
}

QUERY: Section = {
    "uri": Key(TEXT, "The database's URI. ${NAME} is taken from the environment.", required=True),
    "query": Key(TEXT, "The query that gives the table.", required=True),
}


def _dtype(name: str) -> str:
    family_of(name)
    return name


def _unique(value: object) -> tuple[tuple[str, ...], ...]:
    items: list[Any] = value if isinstance(value, list) else [value]
    keys = items if all(isinstance(item, list) for item in items) else [items]
    return tuple(tuple(dict.fromkeys(map(layouts.text, key))) for key in keys if key)


def _unsupported(why: str, allowed: str | None = "false") -> Key:
    def refuse(value: object) -> None:
        if value != allowed:
            raise Mistake(f"This option is not supported: {why}. Leave it out.")

    return Key(Value(refuse, {"enum": [False if allowed else None]}), f"Not supported: {why}.")


_CHANGES_DATA = "the gate judges a table, and never changes it"
_NO_EFFECT = Key(layouts.AS_WRITTEN, "pandera writes this. It has no effect on the verdict.")
_SCHEMA_OR_COLUMN: Section = {
    "dtype": Key(layouts.scalar(_dtype, {"type": "string"}), "A type of pandas or Polars, such as int64."),
    "coerce": Key(layouts.FLAG, "Accept another stored type, if no value is lost in converting it."),
    "checks": Key(layouts.AS_WRITTEN, "Checks by name, or in a list as pandera writes them."),
    "drop_invalid_rows": _unsupported(_CHANGES_DATA),
    **dict.fromkeys(("name", "title", "description", "metadata", "report_duplicates"), _NO_EFFECT),
}

SCHEMA_COLUMN: Section = {
    "nullable": Key(layouts.FLAG, "Whether a value may be missing. Default: false."),
    "unique": Key(layouts.FLAG, "Whether each value may occur only once in the whole table."),
    "required": Key(layouts.FLAG, "Whether the table must have the column. Default: true."),
    "regex": Key(layouts.FLAG, "Whether the name is a regular expression for several columns."),
    **{
        name: Key(layouts.AS_WRITTEN, f"pandera's check {check}({', '.join(ARGUMENTS[check])}).")
        for name, check in ({name: name for name in ARGUMENTS} | ALIASES).items()
    },
    **_SCHEMA_OR_COLUMN,
    "default": _unsupported(_CHANGES_DATA, None),
}

SCHEMA: Section = {
    "columns": Key(layouts.AS_WRITTEN, "What each column must hold."),
    "unique": Key(Value(_unique, {"type": ["array", "string"]}), "Columns that together identify a row."),
    "strict": Key(
        layouts.scalar(one_of("true", "false", "filter").parse, {"enum": [True, False, "filter"]}),
        "Whether to refuse a column that the schema does not name.",
    ),
    "ordered": Key(layouts.FLAG, "Whether the columns must come in the schema's order."),
    "index": Key(layouts.AS_WRITTEN, "A pandas index. One with a name is taken for a column."),
    **_SCHEMA_OR_COLUMN,
    "schema_type": Key(TEXT, "The kind of schema, as pandera writes it."),
    "api": Key(TEXT, "The library that the schema was written for."),
    "version": _NO_EFFECT,
    "add_missing_columns": _unsupported(_CHANGES_DATA),
    "unique_column_names": _unsupported("a name may be repeated only if its columns are equal"),
}


def policy_keys(tasks: Mapping[str, Task]) -> Section:
    """The top-level keys. The tasks say which roles there are."""
    roles = registry.roles(tasks.values()).items()
    columns = {name: Key(_ROLE_SHAPES[role.shape], role.description) for name, role in roles}
    baseline = {
        **{name: columns[name] for task in tasks.values() for name in task.outputs},
        "data": Key(layouts.AS_WRITTEN, "The baseline's own table, as --baseline gives it."),
        "threshold": Key(layouts.NUMBER, "The baseline's own threshold."),
        "where": Key(layouts.CONDITION, "The baseline's rows, when models are stacked in one table."),
    }
    return {
        # These take several shapes, so the loader reads them item by item.
        "checks": Key(layouts.AS_WRITTEN, "Rules, such as recall >= 0.8, or checks with options."),
        "data": Key(layouts.AS_WRITTEN, "Paths relative to this file, patterns or URLs; or a query."),
        "labels": Key(layouts.AS_WRITTEN, "The table of the truth, as --labels gives it."),
        "drift_from": Key(layouts.AS_WRITTEN, "The reference table, as --drift-from gives it."),
        "history": Key(TEXT, "The folder that keeps the runs, as --history gives it."),
        "model": Key(TEXT, "The model's file or folder, as --model gives it."),
        "owner": Key(TEXT, "Who answers for the gate."),
        "description": Key(TEXT, "What the gate is for."),
        "name": Key(TEXT, "The gate's name, which keeps its history apart from other gates'."),
        "extends": Key(
            TEXT, "A policy whose checks and settings apply too, and cannot be loosened from here."
        ),
        "task": Key(one_of(*tasks), "Default: regression or text if the metrics say so, else binary."),
        "columns": Key(columns, "The column for each role."),
        "match": Key(
            one_of("id", "row", "cluster"), "How --labels and --baseline line up with the data. Default: id."
        ),
        "positive": Key(TEXT, "The positive class. Without it, labels must be 0/1 or true/false."),
        "classes": Key(Many(TEXT), "The classes of a multiclass task, from the lowest to the highest."),
        "threshold": Key(layouts.NUMBER, "A score at or above this is a positive decision."),
        "allow_constant": Key(layouts.FLAG, "Accept a model whose output is the same on every row."),
        "baseline": Key(baseline, "A second model: other columns, other rows, or a table of its own."),
        "confidence": Key(layouts.CONFIDENCE, "Let intervals at this level decide, such as 0.95."),
        "inconclusive": _INCONCLUSIVE,
        "read": Key(READ, "How to read files."),
        "derive": Key(Named(layouts.EXPRESSION), "New columns, as row-wise SQL."),
        "where": Key(layouts.CONDITION, "The rows to keep, as a SQL condition."),
        "schema": Key(
            layouts.AS_WRITTEN, "What the columns must hold: a pandera schema, or the path of one."
        ),
        "max_missing": Key(layouts.SHARE, "The share of rows that may lack a needed value."),
        "label_delay": Key(layouts.DURATION, "Checks that read labels leave out younger rows, such as 14d."),
        "false_alarms": Key(
            layouts.CHANCE, "The chance of any false alarm in a year, over all watches. Default: 5%."
        ),
    }


POLICY = policy_keys(registry.BUILT_IN)
COLUMNS, BASELINE = (cast(Section, POLICY[name].layout) for name in ("columns", "baseline"))
