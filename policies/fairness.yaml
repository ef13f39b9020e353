# Group fairness of a binary classifier. Change `by` to your protected attribute.
# These rules take the positive class to be the favourable outcome, such as being offered care or a loan.
# If it is the unfavourable one, such as a flag for fraud, write selection_rate(class=0) and recall(class=0),
# and in equalised odds fpr(class=0).
# Where the groups' base rates differ, a good model cannot meet all of these: keep those you need.
#   modelgate check examples/cancer.csv -p policies/fairness.yaml
checks:
  - check: [recall >= 0.8, precision >= 0.8] # a model that fails every group equally has no gap
    by: site
  - check: ratio(selection_rate) >= 0.8
    name: four-fifths rule
    by: site
  - check: [gap(recall) <= 0.1, gap(fpr) <= 0.1] # the first alone is equal opportunity
    name: equalised odds
    by: site
  - check: gap(selection_rate) <= 0.1
    name: demographic parity
    by: site
    severity: warn
