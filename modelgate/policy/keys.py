"""The keys of a policy file."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from modelgate.metrics.definition import TASKS
from modelgate.policy import fields
from modelgate.policy.fields import Many, Text, one_of

Inconclusive = Annotated[str, one_of("block", "pass")]
_INCONCLUSIVE = "Whether a sample too small to tell blocks. Default: block."


def key(description: str) -> Any:
    """An optional key. Its default is never read: `given` leaves it out."""
    return Field(None, description=description)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)

    def given(self) -> dict[str, Any]:
        """The keys that were written, with sections as dicts."""
        return {name: _given(value) for name, value in self if name in self.model_fields_set}


def _given(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_given, value))
    return value.given() if isinstance(value, Section) else value


class Outputs(Section):
    score: Text = key("The column of scores: higher means more likely positive, or more relevant.")
    prediction: Text = key("The column of predicted classes or values.")
    top_score: Text = key("The column of confidence in the predicted class.")
    scores: fields.Classes = key('One score column a class: {class: column}, a list, or a pattern as "p_*".')
    lower: Text = key("The column of forecast intervals' lower ends.")
    upper: Text = key("The column of forecast intervals' upper ends.")
    quantiles: fields.Quantiles = key("Forecast quantiles, as {level: column}.")


class ColumnsKeys(Outputs):
    label: Text = key("The column of true classes, or of relevance.")
    target: Text = key("The column of true values, for regression.")
    labels: fields.Classes = key("One 0/1 column a class, for multilabel; written as scores is.")
    weight: Text = key("The column of sampling weights.")
    id: Many[Text] = key("The column or columns that identify a row.")
    cluster: Text = key("The column that groups rows which are not independent, such as a user.")
    time: Text = key("The column of each row's time.")
    series: Many[Text] = key("The column or columns that identify a forecast series.")
    query: Text = key("The column of queries, for ranking.")
    item: Text = key("The column of ranked items.")


class BaselineKeys(Outputs):
    threshold: fields.Number = key("The baseline's own threshold.")
    where: fields.Condition = key("The baseline's rows, when models are stacked in one table.")


class ReadKeys(Section):
    encoding: fields.Encoding = key("The encoding of text files. Default: utf-8.")
    sheet: Text = key("The sheet of a workbook.")
    separator: fields.Separator = key("The character between fields, or the word tab.")
    decimal: Annotated[str, one_of(".", ",")] = key("The decimal mark.")
    types: dict[str, Annotated[str, one_of("text", "number")]] = key("Columns to read as text or number.")
    time_format: Text = key("How times are spelled if not as ISO 8601, such as %d/%m/%Y.")


class WaiverKeys(Section):
    until: fields.Day = Field(description="The last day on which the waiver holds.")
    reason: Text = Field(description="Why the check may fail until then.")
    slice: fields.WrittenSlice = key("The one slice to waive. Default: the whole check.")


class CheckKeys(Section):
    check: Many[Text] = Field(description="A rule, such as recall >= 0.8, or a list that shares the options.")
    name: Text = key("What reports call the check.")
    severity: Annotated[str, one_of("error", "warn")] = key("warn reports a failure without blocking.")
    by: Many[fields.By] = key("Slice by a column or by a period such as month(column). A list is a cross.")
    min_rows: fields.Count = key("Skip slices with fewer rows.")
    min_class_rows: fields.Count = key("Skip slices with fewer rows of the rarer true class.")
    expect: Many[fields.WrittenSlice] = key("Slices that must be present.")
    waiver: Many[WaiverKeys] = key("Let the check, or one slice of it, fail until a date.")
    confidence: fields.Confidence = key("Let the interval at this level decide, or off.")
    inconclusive: Inconclusive = key(_INCONCLUSIVE)
    where: fields.Condition = key("The rows that this check reads, as a SQL condition.")
    last: fields.Duration = key("Read only rows this recent, such as 30d.")


class QueryKeys(Section):
    uri: Text = Field(description="The database's URI. ${NAME} is taken from the environment.")
    query: Text = Field(description="The query that gives the table.")


class PolicyKeys(Section):
    # These two take several shapes, so the loader reads them item by item.
    checks: Any = None
    data: Any = None
    name: Text = key("The gate's name, which keeps its history apart from other gates'.")
    extends: Text = key("A policy whose checks and settings apply too, and cannot be loosened from here.")
    task: Annotated[str, one_of(*TASKS)] = key("Default: regression if the metrics say so, else binary.")
    columns: ColumnsKeys = key("The column for each role.")
    positive: Text = key("The positive class. Without it, labels must be 0/1 or true/false.")
    threshold: fields.Number = key("A score at or above this is a positive decision.")
    allow_constant: fields.Flag = key("Accept a model whose output is the same on every row.")
    baseline: BaselineKeys = key("A second model in the same table.")
    confidence: fields.Confidence = key("Let intervals at this level decide, such as 0.95.")
    inconclusive: Inconclusive = key(_INCONCLUSIVE)
    read: ReadKeys = key("How to read files.")
    derive: dict[str, fields.Expression] = key("New columns, as row-wise SQL.")
    where: fields.Condition = key("The rows to keep, as a SQL condition.")
    max_missing: fields.Share = key("The share of rows that may lack a needed value, and are dropped.")
    label_delay: fields.Duration = key("Rows younger than this may lack labels, such as 14d.")
