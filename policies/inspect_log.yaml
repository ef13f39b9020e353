# The log of an evaluation that Inspect ran. `modelgate init LOG` drafts such a policy for other tools too.
#   modelgate check examples/inspect_log.json -p policies/inspect_log.yaml
derive:
  correct: scores.match.value = 'C'
columns:
  id: [id, epoch]
  cluster: id # a question's epochs are not independent
max_missing: 1% # samples that errored, were never graded, or are not in the log
checks:
  - count >= 240 # a run with --limit must not pass
  - check: mean(column=correct) >= 0.7
    confidence: 0.95
  - check: mean(column=correct) >= 0.6
    by: metadata.topic
    expect: [arithmetic, dates, units]
