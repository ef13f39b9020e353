# A nightly check of a model in production: has the feed stalled, the model decayed, or the input shifted?
#   modelgate check examples/nightly.csv -p policies/nightly.yaml --drift-from examples/nightly_reference.csv --now 2026-10-01 --history runs --first-run
# Leave out --first-run from the second run on, and --now with live data.
name: fraud-nightly # keeps its runs apart from other gates' in the history
columns: {time: scored_at}
label_delay: 14d # checks that read labels leave out younger rows
# Fail on proof, not on one night's noise.
confidence: 0.95
inconclusive: pass
checks:
  - staleness <= 26h
  - check:
      - rows >= 500 # with too few labels nothing could be proved, and so nothing would fail
      - auc >= 0.85
      - recall >= 0.6 # the floor, since small losses against `previous` add up
      - recall >= previous - 3%
    last: 30d
  - check: auc >= 0.85
    by: month(scored_at)
    min_class_rows: 20 # a month that has just begun is skipped
  - check: psi(column=score) <= 0.2
    last: 14d
  - check:
      - psi(column=device) <= 0.2
      - ks_distance(column=amount) <= 0.15
    last: 14d
    severity: warn
