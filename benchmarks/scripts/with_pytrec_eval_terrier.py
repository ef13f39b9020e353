import pytrec_eval
from reading import read  # noqa: F401


def ndcg(table):
    queries = table.group_by("query").agg("item", "label", "score").collect()
    judged, ranked = {}, {}
    for query, items, labels, scores in queries.iter_rows():
        judged[query] = {item: label for item, label in zip(items, labels, strict=True) if label}
        ranked[query] = dict(zip(items, scores, strict=True))
    found = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10"}).evaluate(ranked)
    return {"ndcg(k=10)": sum(query["ndcg_cut_10"] for query in found.values()) / len(found)}
