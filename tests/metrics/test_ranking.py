"""Rankings whose results and judgements cover different items, against trec_eval."""

import numpy as np
import pytest

import modelgate
from tests.metrics.cases import TREC_NAMES


def test_unjudged_and_unretrieved_items_and_queries(tmp_path):
    pytrec_eval = pytest.importorskip("pytrec_eval", reason="pytrec_eval-terrier is not installed")
    random = np.random.default_rng(0)

    def some(queries, values):
        items = {f"q{query}": random.choice(12, random.integers(1, 9), replace=False) for query in queries}
        return {query: {f"d{i}": random.choice(values).item() for i in own} for query, own in items.items()}

    run, judged = some(range(30), [-1.5, 0.0, 1.0, 2.5]), some(range(3, 33), [0, 0, 1, 3])
    for name, table, line in (("a.run", run, "{} Q0 {} 1 {} tag\n"), ("a.qrels", judged, "{} 0 {} {}\n")):
        lines = (line.format(query, *item) for query, own in table.items() for item in own.items())
        (tmp_path / name).write_text("".join(lines))

    policy = {"task": "ranking", "checks": [f"{call} >= 0" for call in TREC_NAMES]}
    report = modelgate.check(tmp_path / "a.run", policy, labels=tmp_path / "a.qrels")
    scored = pytrec_eval.RelevanceEvaluator(judged, set(TREC_NAMES.values())).evaluate(run).values()
    # A judged query with no results scores 0, as with trec_eval -c.
    expected = [sum(query[name] for query in scored) / len(judged) for name in TREC_NAMES.values()]
    assert [outcome.results()[0].value for outcome in report.outcomes] == pytest.approx(expected)
