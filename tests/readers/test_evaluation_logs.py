import gzip
import io
import json
import sys
from importlib import import_module
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import modelgate
from modelgate.errors import BadData
from modelgate.readers import documents, json_syntax, unpack

zipfile = import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
CORRECT = "share(where=\"scores.judge.value = 'C'\") >= 0.5"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspect_log(values=("C", "C", "C", "I"), epochs=1):
    """Forty samples, whose scores take the values in turn."""
    ids = list(range(40))
    samples = [
        {
            "id": id,
            "epoch": epoch + 1,
            "messages": [{"content": "Hello"}],
            "output": {"completion": "Hi"},
            "scores": {"judge": {"value": values[id % len(values)]}},
        }
        for epoch in range(epochs)
        for id in ids
    ]
    spec = {"task": "t", "dataset": {"sample_ids": ids}, "config": {"epochs": epochs}}
    return {"version": 2, "status": "success", "eval": spec, "samples": samples}


def as_json(log, name="log.json", **options):
    Path(name).write_text(json.dumps(log, **options))
    return name


def as_sorted_json(log):
    return as_json(log, sort_keys=True, indent=1)


def as_gzip(log):
    Path("log.json.gz").write_bytes(gzip.compress(json.dumps(log).encode()))
    return "log.json.gz"


def as_archive(log, compression=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile("log.eval", "w", compression) as archive:
        archive.writestr("_journal/start.json", "{}")
        for sample in log["samples"]:
            archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        if log["status"] != "started":
            archive.writestr("header.json", json.dumps(log | {"samples": None}))
    return "log.eval"


def as_older_archive(log):
    return as_archive(log, zipfile.ZIP_DEFLATED)


every_form = pytest.mark.parametrize("save", [as_json, as_sorted_json, as_gzip, as_archive, as_older_archive])


def check(path, rule=CORRECT, records=None, **keys):
    return modelgate.check(path, {"checks": [rule], "read": {"records": records} if records else {}, **keys})


def results(report):
    return [(each["value"], each["rows"]) for each in report.to_dict()["checks"]]


@every_form
@pytest.mark.parametrize("records", [None, "samples"])
def test_an_inspect_log_is_a_table_of_samples(save, records):
    assert results(check(save(inspect_log()), records=records)) == [(0.75, 40)]


@every_form
@pytest.mark.parametrize(
    ("status", "records"), [("started", None), ("cancelled", "samples"), ("error", None)]
)
def test_a_run_that_did_not_finish_is_invalid(save, status, records):
    report = check(save(inspect_log() | {"status": status}), records=records)
    assert report.verdict == "invalid"
    assert f'its status is "{status}"' in str(report)


def test_another_list_of_an_unfinished_log_is_invalid_too():
    log = inspect_log() | {"status": "error", "reductions": [{"value": 1}]}
    assert "did not finish" in str(check(as_json(log), "count >= 1", "reductions"))


@every_form
def test_errored_ungraded_and_absent_samples_are_missing(save):
    log = inspect_log(epochs=2)
    errored, ungraded, unscored, _, withdrawn, *_ = log["samples"]
    errored["error"], ungraded["scores"], withdrawn["invalidation"] = {"message": "down"}, {}, {"author": "a"}
    unscored["scores"]["judge"]["value"] = float("nan")
    del log["samples"][-4:]
    assert check(save(log)).verdict == "invalid"
    report = check(save(log), max_missing="20%")
    # Seven of the 60 right answers are lost, and one of the 20 wrong ones.
    assert (results(report), report.missing) == ([(53 / 72, 72)], 8)


def test_a_sample_that_was_run_again_counts_once():
    log = inspect_log()
    log["samples"].append(log["samples"][3] | {"scores": {"judge": {"value": "C"}}})
    with pytest.warns(UserWarning, match="Duplicate name"):
        as_archive(log)
    assert results(check("log.eval")) == [(31 / 40, 40)]


def test_transcripts_are_read_only_if_named():
    path = as_archive(inspect_log())
    assert results(check(path, "share(where=\"output.completion = 'Hi'\") >= 1")) == [(1, 40)]
    assert "messages" not in str(check(path, "mean(column=typo) >= 1"))


@pytest.mark.parametrize(
    ("module", "limit"), [(unpack, "MOST_UNPACKED_BYTES"), (documents, "MOST_SAMPLE_BYTES")]
)
def test_an_archive_that_unpacks_to_too_much_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 100)
    assert "is too large" in str(check(as_archive(inspect_log())))


def test_records_names_the_rows_of_any_document():
    path = as_json({"run": {"tags": ["a"], "rows": [{"ok": 1}, {"ok": 0}]}, "other": [{"ok": 1}]})
    assert results(check(path, "mean(column=ok) >= 0", "run.rows")) == [(0.5, 2)]
    for records in ("run.row", "run", None):
        assert "run.rows (2), run.tags (1), other (1)" in str(check(path, "mean(column=ok) >= 0", records))
    assert "must be an object" in str(check(path, "count >= 1", "run.tags"))


@pytest.mark.parametrize("status", ["error", "in_progress"])
def test_a_status_beside_the_records_counts_too(status):
    path = as_json({"run": {"status": status, "rows": [{"ok": 1}]}})
    assert "did not finish" in str(check(path, "mean(column=ok) >= 0", "run.rows"))


def streamed(text):
    return list(json_syntax.JsonStream(io.StringIO(text), "log.json").items())


# JSON's own marks, and characters that it escapes.
TEXTS = st.text('a1 ,:[]{}"\\\n\0é🐈', max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=5), st.integers(1, 40), st.sampled_from([None, 1]))
def test_where_the_pieces_of_a_stream_end_changes_nothing(items, piece, indent):
    text = json.dumps({"a": -1.25e-7, "b": {"c": {}, "rows": items}, "d": []}, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_syntax, "CHUNK_BYTES", piece)
        assert streamed(text) == [("b.rows", item) for item in items]
        with pytest.raises(BadData, match="is not valid JSON"):
            streamed(text[:-piece])


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1,]}',
        '{"a": [1 2]}',
        '{"a": 1,}',
        '{"a": []} {}',
        '{\n"a": [\n' + "1," * 30 + " x]}",
        '{"a" 1}',
    ],
)
def test_a_stream_places_an_error_where_the_parser_does(text, monkeypatch):
    monkeypatch.setattr(json_syntax, "CHUNK_BYTES", 4)
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(text)
    with pytest.raises(BadData, match=f"at line {whole.value.lineno}, character "):
        streamed(text)


def drafted(cli, path):
    """The policy that `init` writes for a log, and its report on that log."""
    result = cli(f"init {path}")
    assert result.exit_code == 0, result.output
    report = modelgate.check(path, "policy.yaml")
    assert report.passed
    return yaml.safe_load(Path("policy.yaml").read_text("utf-8")), report


@pytest.mark.parametrize(
    ("values", "mean"),
    [
        (("C", "P", "I", "N"), 0.375),
        (("Yes", "yes", "no", "0.5"), 0.625),
        ((1.0, 0.5), 0.75),
        ((True, True, True, False), 0.75),
        (({"odd key": "C"}, {"odd key": "I"}), 0.5),
    ],
)
def test_init_turns_inspects_scores_into_numbers(cli, values, mean):
    policy, report = drafted(cli, as_archive(inspect_log(values, epochs=2)))
    assert policy["columns"] == {"cluster": "id", "id": ["id", "epoch"]}
    assert results(report) == [(mean, 80), (80, 80)]


def test_init_demands_no_minimum_of_a_score_that_is_better_when_lower(cli):
    values = [{"match": grade, "toxicity": 0.25} for grade in (1, 1, 1, 0)]
    _, report = drafted(cli, as_json(inspect_log(values)))
    assert results(report) == [(0.75, 40), (40, 40)]


def test_init_gives_each_of_promptfoos_prompts_a_bar(cli):
    def result(test, prompt):
        passed = test // 2 % (4 - 2 * prompt) > 0
        graded = {"success": passed, "score": int(passed), "failureReason": int(not passed)}
        failed = {} if passed else {"error": "Expected another output"}
        return {
            "testIdx": test,
            "promptIdx": prompt,
            "testCase": {"vars": {"n": test // 2}},
            **graded,
            **failed,
        }

    rows = [result(test, prompt) for test in range(80) for prompt in (0, 1)]
    rows[0] |= {"failureReason": 2}
    rows[4] |= {"gradingResult": {"reason": "No assertions"}}
    rows[8] |= {"success": False, "failureReason": 2}
    policy, report = drafted(cli, as_json({"evalId": "e", "results": {"results": rows}}))
    assert policy["columns"] == {"cluster": "case_id", "id": ["testIdx", "promptIdx"]}
    assert results(report) == [(58 / 77, 77), (0.5, 80), (160, 160)]


@pytest.mark.parametrize("wrap", [lambda run: run, lambda run: {"testRunData": run}])
def test_init_reads_both_kinds_of_deepeval_case(cli, wrap):
    def case(number):
        metric = {"name": "Tone (GEval)", "score": 0.5, "success": number % 4 > 0}
        metric |= {"error": "no judge"} if number == 0 else {}
        return {"input": str(number), "success": metric["success"], "metricsData": [metric]}

    cases = list(map(case, range(40)))
    run = {"testCases": cases[:30], "conversationalTestCases": cases[30:], "testPassed": 31, "testFailed": 10}
    _, report = drafted(cli, as_json(wrap(run)))
    assert (results(report), report.missing) == ([(30 / 39, 39), (30 / 39, 39), (41, 41)], 2)


def harness_log():
    rows = [
        {
            "doc_id": doc,
            "target": 1,
            "filtered_resps": ["7"],
            "filter": name,
            "exact_match": float(doc % step > 0),
        }
        for name, step in (("strict-match", 2), ("flexible-extract", 4))
        for doc in range(40)
    ]
    Path("samples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "samples.jsonl"


def test_no_result_adds_up_the_filters_of_a_document():
    path, rule = harness_log(), "mean(column=exact_match) >= 0.6"
    for keys in ({}, {"columns": {"cluster": "doc_id"}}, {"where": "filter <> 'other'"}):
        assert "several filters of one document" in str(check(path, rule, **keys))
    assert results(check(path, rule, where="filter = 'strict-match'")) == [(0.5, 40)]
    assert sorted(results(check(path, {"check": rule, "by": "filter"}))) == [(0.5, 40), (0.75, 40)]


def test_init_counts_each_of_the_harnesss_documents_once(cli):
    policy, report = drafted(cli, harness_log())
    assert policy["where"] == "\"filter\" = 'strict-match'"
    assert results(report) == [(0.5, 40), (40, 40)]
