"""One table gives one report, in whatever form it comes; or a refusal that names the cause."""

import csv
import json
from datetime import datetime

import pandas as pd
import xlsxwriter

from tests.laws.cases import TASKS, Case, assert_mostly, assert_same, every_task, findings, frame, seeds


def as_csv(records, stem, rng):
    with (path := stem.with_suffix(".csv")).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def as_json_lines(records, stem, rng):
    path = stem.with_suffix(".jsonl")
    path.write_text("".join(json.dumps(record, default=datetime.isoformat) + "\n" for record in records))
    return path


def as_parquet(records, stem, rng):
    frame(records).write_parquet(path := stem.with_suffix(".parquet"))
    return path


def as_sheet(records, stem, rng):
    with xlsxwriter.Workbook(
        path := stem.with_suffix(".xlsx"), {"default_date_format": "yyyy-mm-dd"}
    ) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([records[0].keys(), *(record.values() for record in records)]):
            sheet.write_row(number, 0, cells)
    return path


def as_pandas(records, stem, rng):
    """Here a gap is NaN or NaT, and makes floats of a column of whole numbers."""
    return pd.DataFrame(records)


FILES = [as_csv, as_json_lines, as_parquet, as_sheet]


def in_parts(records, stem, rng, writers):
    """The first part may be so short that it shows nothing of a column's type."""
    cuts = [0, rng.choice([1, 2, 20]), rng.randrange(21, len(records)), len(records)]
    return [
        write(records[cuts[n] : cuts[n + 1]], stem.with_name(f"{stem.name}-{n}"), rng)
        for n, write in enumerate(writers)
    ]


def as_parts(records, stem, rng):
    return in_parts(records, stem, rng, [rng.choice(FILES)] * 3)


def as_mixed_parts(records, stem, rng):
    return in_parts(records, stem, rng, rng.sample(FILES, 3))


FORMS = [*FILES, as_pandas, as_parts, as_mixed_parts]


def law(task, seed, folder):
    """Each case tries the next three forms against the report of Polars frames."""
    case = Case(task, seed).blank_anywhere()
    tables, expected, outcomes = case.tables(), findings(case.report()), []
    first = 3 * (seed + list(TASKS).index(task))
    for form in (FORMS[n % len(FORMS)] for n in range(first, first + 3)):
        # The tables of one run need not share a form.
        forms = {
            name: form if name == "data" or case.chance(0.5) else case.rng.choice(FORMS) for name in tables
        }
        given = {
            name: forms[name](records, folder / f"{seed}-{form.__name__}-{name}", case.rng)
            for name, records in tables.items()
        }
        report = case.report(tables=given)
        where = f"{case}, { ({name: each.__name__ for name, each in forms.items()}) }"
        if report["verdict"] == "invalid" and expected["verdict"] != "invalid":
            errors = report["data_errors"]
            assert errors, where
            assert all(error["column"] and error["hint"] for error in errors), (where, errors)
        else:
            assert_same(findings(report), expected, where)
        outcomes.append(report["verdict"] != "invalid")
    return outcomes


@every_task
def test_every_form_of_a_table_gives_one_report(task, tmp_path):
    assert_mostly([each for seed in seeds(1) for each in law(task, seed, tmp_path)], "gave a report")
