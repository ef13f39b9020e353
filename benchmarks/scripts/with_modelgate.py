"""A table that is already in memory."""

from reading import read  # noqa: F401

import modelgate


def check(table, *others, policy, keywords):
    given = {keyword: other.collect() for keyword, other in zip(keywords, others, strict=True)}
    return modelgate.check(table.collect(), policy, **given)


def loop(table):
    frame = table.collect()
    for _ in range(200):
        found = modelgate.evaluate(frame, ["auc", "recall"])
    return dict(found.select("metric", "value").iter_rows())
