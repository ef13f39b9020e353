# Replace the model in production only if the new one is better beyond doubt.
#   modelgate check examples/cancer.csv -p policies/champion_challenger.yaml
baseline: {score: champion_score} # the champion's scores for the same rows
confidence: 0.95 # intervals decide; too little evidence is exit 4
checks:
  - auc >= 0.9 # a fixed floor, which also holds under --first-run
  - auc > baseline
  - brier <= baseline + 2% # its probabilities are no worse
  - check: recall >= baseline - 0.05
    name: no site is worse off
    by: site
    inconclusive: pass # slices are small, so only a proven loss blocks
