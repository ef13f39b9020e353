# A nightly check of a model in production: has the feed broken, the model decayed, or the input shifted?
#   modelgate check -p policies/nightly.yaml --now 2026-10-01
# Leave out --now with live data.
name: fraud-nightly
data: ../examples/nightly.csv # up to a year of scored rows, with their labels once these are known
drift_from: ../examples/nightly_reference.csv
columns: {time: scored_at}
label_delay: 14d # checks that read labels leave out younger rows
false_alarms: 5% # the chance that any watch fails in a year in which the model meets every bar
checks:
  # Facts have no noise, so these fail on the first bad night.
  - staleness <= 26h
  - check:
      - count >= 10
      - missing(column=amount) <= 10%
    last: 1d
  # Watches gather evidence day by day.
  - check:
      - auc >= 0.85
      - psi(column=score) <= 0.2
    watch: day
  - check: recall >= 0.7
    by: region
    watch: day
  - check: psi(column=device) <= 0.2
    watch: day
    severity: warn
