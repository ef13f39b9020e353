# A spam filter. Losing a real message (a false positive) is far worse than letting spam through.
#   modelgate check examples/spam.csv -p policies/spam.yaml
positive: spam # the other label is the negative class
threshold: 0.8
checks:
  - check: fpr <= 1%
    name: real mail gets through
  - precision >= 0.97
  - recall >= 0.7 # or a filter that blocks almost nothing would pass
  - cost(fp=20, fn=1) <= 0.2 # per message, if a lost one costs as much as 20 spams seen
