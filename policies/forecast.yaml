# Daily forecasts of many series, with an 80% interval.
#   modelgate check examples/demand.csv -p policies/forecast.yaml
columns:
  series: store
  time: date
  lower: p10
  upper: p90
  quantiles: {0.1: p10, 0.9: p90}
checks:
  - mase(season=7) < 1 # better than repeating the same day of last week
  - coverage between 72% and 88% # too wide an interval is wrong too
  - pinball(q=0.9) <= naive - 50%
  - check: wape <= 25%
    by: store
