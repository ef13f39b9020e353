# A binary classifier. Reads the columns `label` (0 or 1) and `score`.
#   modelgate check examples/cancer.csv -p policies/binary.yaml
threshold: 0.5 # a score at or above it is a positive decision
checks:
  - recall >= 0.8 # finds at least 80% of the positives
  - auc >= 0.75 # ranks positives above negatives, whatever the threshold
