# Hold an exported or quantised model to its original. Score the same rows with both; no labels are needed.
#   modelgate check examples/cancer_export.csv -p policies/export.yaml
baseline: {score: original_score} # or leave this out, and give the original's file as --baseline
columns: {id: id}
checks:
  - rows >= 500 # enough rows for a rare fault to show
  - max_change <= 0.02 # no score moves further; without quantising, 0.00001 is within reach
  - churn <= 0.5% # few decisions flip
  - check: churn <= 2%
    name: the flips do not gather at one site
    by: site
