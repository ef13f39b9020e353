# A tagger: each row can have any number of labels.
#   modelgate check examples/digit_tags.csv -p policies/multilabel.yaml
task: multilabel
columns:
  labels: "is_*" # is_even holds the truth for the label "even"
  scores: "p_*" # and p_even its score
threshold: 0.5
checks:
  - f1(average=micro) >= 0.85
  - recall(class=each) >= 0.8
  - hamming_loss <= 0.1 # the share of all row-label decisions that are wrong
