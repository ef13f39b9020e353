import pandera.polars as pa
import polars as pl
import pytest
from pandera.config import config_context
from pandera.errors import SchemaError, SchemaErrors

import modelgate

LOG_LOSS = ["log_loss < 9"]
NAN = float("nan")


def with_keys(**keys):
    return {"checks": LOG_LOSS, **keys}


def test_it_is_a_pandera_schema_of_the_columns_surely_read():
    policy = {"columns": {"id": "key"}, "checks": [*LOG_LOSS, {"check": "recall > 0", "by": "site"}]}
    schema = modelgate.schema(policy)
    assert isinstance(schema, pa.DataFrameSchema)
    assert {name: (column.nullable, column.unique) for name, column in schema.columns.items()} == {
        "key": (False, True),
        "label": (False, False),
        "score": (False, False),
        "site": (True, False),
    }
    with pytest.raises(SchemaError, match=r"must be in \[0, 1\]"):
        schema.columns["score"].validate(pl.DataFrame({"score": [1.5]}))


@pytest.mark.parametrize(
    ("policy", "columns", "accepted"),
    [
        (LOG_LOSS, {}, True),
        (LOG_LOSS, {"label": [False, True], "score": ["0.2", " 0.7"]}, True),
        (LOG_LOSS, {"label": None, " Label": [0.0, 1.0]}, True),
        (LOG_LOSS, {"label": None}, False),
        (LOG_LOSS, {"label": [0, 2]}, False),
        (LOG_LOSS, {"label": [0, None]}, False),
        (LOG_LOSS, {"label": [], "score": []}, False),
        (LOG_LOSS, {"score": [0.2, NAN]}, False),
        (LOG_LOSS, {"score": ["0.2", "NA"]}, False),
        (LOG_LOSS, {"score": [[0.2], [0.7]]}, False),
        (LOG_LOSS, {"score": [0.2, 1.5]}, False),
        (["auc >= baseline", "psi(column=score) < 1"], {"score": [0.2, 1.5]}, True),
        (["recall > 0"], {"score": [0.2, 1.5]}, False),
        (["recall > 0"], {"score": None, "prediction": [0, 1]}, True),
        (["recall > 0", "auc > 0"], {"score": [0.2, 1.5], "prediction": [0, 1]}, True),
        (with_keys(max_missing="50%"), {"score": [0.2, None]}, True),
        (with_keys(max_missing="10%"), {"score": [0.2, None]}, False),
        (with_keys(where="keep"), {"score": [0.2, 7.0], "keep": [True, False]}, True),
        (with_keys(derive={"score": "p / 100"}), {"score": None, "p": [20.0, 70.0]}, True),
        (with_keys(positive="b"), {"label": ["a", "b"]}, True),
        (with_keys(positive="c"), {"label": ["a", "b"]}, False),
        (with_keys(columns={"id": "id"}), {"id": [7, 7]}, False),
        (with_keys(columns={"id": ["id", "day"]}), {"id": [7, 7], "day": [1, 2]}, True),
        (with_keys(columns={"weight": "w"}), {"w": [0, 0]}, False),
        (with_keys(task="multiclass", columns={"scores": "p_*"}), {"p_0": [0.5, 1], "p_1": [0.5, 0]}, True),
        (with_keys(task="multiclass", columns={"scores": "p_*"}), {"p_0": [0.5, 1], "p_1": [0.5, 1]}, False),
    ],
)
def test_it_accepts_what_the_gate_accepts(policy, columns, accepted):
    columns = {"label": [0, 1], "score": [0.2, 0.7]} | columns
    frame = pl.DataFrame({name: values for name, values in columns.items() if values is not None})
    if accepted:
        assert modelgate.schema(policy).validate(frame).equals(frame)
    else:
        assert modelgate.check(frame, policy).verdict == "invalid"
        with pytest.raises(SchemaError):
            modelgate.schema(policy).validate(frame)


def test_values_are_checked_in_a_lazy_frame_and_with_pandera_switched_off():
    frame = pl.LazyFrame({"label": [0, 1], "score": [0.2, 1.5]})
    with config_context(validation_enabled=False), pytest.raises(SchemaErrors):
        modelgate.schema(LOG_LOSS).validate(frame, lazy=True)
    assert isinstance(modelgate.schema(["auc > 0"]).validate(frame), pl.LazyFrame)
