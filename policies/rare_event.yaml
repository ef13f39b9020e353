# A screen for a rare event, such as fraud or a disease, where a miss costs most.
# Accuracy is left out: on 2% positives, always saying "no" is 98% accurate.
#   modelgate check examples/rare_digit.csv -p policies/rare_event.yaml
threshold: 0.1 # low, since a person reviews whatever is flagged
checks:
  - positives >= 30 # fewer say little about recall
  - prevalence between 0.5% and 10% # catches a test set that was rebalanced
  - recall >= 0.8
  - precision >= 0.5 # at most one false alarm for each true one
  - average_precision >= 0.7 # unlike AUC, it is not flattered by the many easy negatives
  - check: selection_rate <= 10%
    name: reviewers can keep up
    severity: warn
