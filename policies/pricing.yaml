# An insurance pricing model. `target` and `prediction` are the cost of claims for each year of exposure.
#   modelgate check examples/claims.csv -p policies/pricing.yaml
task: regression
columns: {weight: exposure}
checks:
  - gini >= 0.25 # dearer policies really do claim more; 0 is chance, and 1 is hindsight
  - calibration_ratio between 95% and 105% # the prices add up to the claims
  # A total can be right while cheap policies pay for dear ones. A tenth of the book is noisier.
  - check: calibration_ratio between 75% and 125%
    by: decile(prediction)
  - tweedie_deviance(power=1.5) <= naive - 5% # better than one price for everyone
