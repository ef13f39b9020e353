# A demand regressor. Reads the columns `target` and `prediction`, which must not be negative.
#   modelgate check examples/demand.csv -p policies/demand.yaml
checks:
  # RMSLE measures relative error, so large sellers do not drown out small ones, and it punishes
  # a forecast that is too low more than one that is as much too high.
  - rmsle <= 0.3
  - wape <= 25% # total error over total demand; unlike MAPE, it allows days with no sales
  - mae <= naive - 20% # at least 20% better than the best constant forecast
