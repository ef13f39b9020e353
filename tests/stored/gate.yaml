# version-1/ holds a run of this gate, as the first release stored it. Never write that file again:
# every later release must find it and read it.
name: stored
columns: {prediction: decision}
where: region <> 'test'
checks:
  - accuracy >= 0.5
  - check: recall(threshold=0.5) >= previous - 5%
    by: region
  - check: precision >= previous
    where: region = 'EU'
