# modelgate check places.csv -p policy.yaml
task: location
baseline:
  predicted_latitude: old_latitude
  predicted_longitude: old_longitude
confidence: 0.95

checks:
  - mean_distance <= 5
  - mean_distance <= baseline
  - check: within_km(km=10) >= 90%
    by: city
