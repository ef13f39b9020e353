# Any regressor. Reads the columns `target` and `prediction`. No bar depends on the target's unit.
#   modelgate check examples/diabetes.csv -p policies/regression.yaml
checks:
  - rows >= 100
  - r2 >= 0.4
  - mae <= naive - 25% # at least 25% better than always predicting the median
