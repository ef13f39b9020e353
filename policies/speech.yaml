# Speech recognition. Reads the true transcript as `target`, and the model's as `prediction`.
# It needs the `text` extra.
#   modelgate check examples/speech.csv -p policies/speech.yaml
task: text
columns:
  cluster: speaker # one speaker's recordings are not independent
baseline:
  prediction: production
confidence: 0.95
checks:
  - wer <= 12%
  - cer <= 10%
  - wer < baseline # fewer errors than the model in production
  - check: wer <= 20%
    by: line
