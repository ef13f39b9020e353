"""Short ways to run the gate and to read its JSON report."""

import polars as pl

import modelgate


def gate(data, *checks, given=None, **settings):
    """The JSON report of a policy with these checks and top-level keys. `given` holds the options."""
    return modelgate.check(data, {"checks": list(checks), **settings}, **(given or {})).to_dict()


def table(names, *rows):
    return pl.DataFrame(list(rows), schema=names.split(), orient="row", infer_schema_length=None)


def confusion(tp=0, fn=0, fp=0, tn=0, **constants):
    rows = [(1, 1)] * tp + [(1, 0)] * fn + [(0, 1)] * fp + [(0, 0)] * tn
    return table("label prediction", *rows).with_columns(**{k: pl.lit(v) for k, v in constants.items()})


def write(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def each(report, key):
    assert not report["data_errors"], report["data_errors"]
    return [result[key] for result in report["checks"]]


def by_slice(report, key="value"):
    """Keyed by the slice's value; by a tuple for a cross; and by () for the whole check."""
    names = [tuple(values.values()) for values in each(report, "slice")]
    return dict(zip([n[0] if len(n) == 1 else n for n in names], each(report, key), strict=True))


def offences(report):
    """The example rows of each column that breaks the contract."""
    assert (report["verdict"], report["checks"]) == ("invalid", []), report
    rows = {}
    for error in report["data_errors"]:
        rows.setdefault(error["column"], []).extend(example["row"] for example in error["examples"])
    return rows


def complaint(report):
    assert report["verdict"] == "invalid", report
    return " ".join(f"{e['source']} {e['column']} {e['problem']} {e['hint']}" for e in report["data_errors"])
