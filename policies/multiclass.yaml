# A classifier with several classes, and a column of probabilities for each.
#   modelgate check examples/wine.csv -p policies/multiclass.yaml
task: multiclass
columns:
  label: label
  scores: "p_*" # p_a is the score of class a; the highest score is the decision
checks:
  - f1(average=macro) >= 0.8 # every class counts the same, however rare
  - recall(class=each) >= 0.7 # an average can hide one class that is never found
  - auc(average=macro) >= 0.9
  - log_loss <= naive - 50%
