# An evaluation table with no labels, such as an LLM's graded answers. Any column can be gated.
#   modelgate check examples/assistant_eval.csv -p policies/evaluation.yaml
checks:
  - rows >= 200 # a run that stopped early must not pass
  - mean(column=correct) >= 0.85
  - share(where="rating <= 2") <= 10%
  - quantile(column=latency_ms, q=0.95) <= 2000
  - check: mean(column=correct) >= 0.8
    by: topic
    expect: [billing, returns, shipping]
