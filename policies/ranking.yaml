# Search or recommendation. Reads `query`, `item`, `score` and `label` (the relevance),
# or a TREC .run file with --labels a .qrels file.
#   modelgate check examples/digit_search.csv -p policies/ranking.yaml
task: ranking
checks:
  - ndcg@10 >= 0.7 # the order of the first page
  - mrr >= 0.7 # how soon the first relevant item comes
  - recall@10 >= 0.8 # the share of relevant items that reach the first page
