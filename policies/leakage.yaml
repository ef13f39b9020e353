# Is the test set apart from the training set, and does the model hold up on it?
#   modelgate check examples/orders_test.csv -p policies/leakage.yaml
drift_from: ../examples/orders_train.csv # the training rows, with the model's scores on them
checks:
  - check: overlap(column=customer) <= 0
    name: no test customer was in training
  - duplicates(column=order) <= 0
  - check: auc >= reference - 0.05
    name: not overfitted
  - check: auc between 0.7 and 0.95
    name: good, but not too good to be true # a feature may hold the label
