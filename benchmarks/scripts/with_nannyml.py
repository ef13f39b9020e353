import nannyml
from with_scikit_learn import read  # noqa: F401

NAMES = {"roc_auc": "auc", "accuracy": "accuracy", "recall": "recall"}


class AlwaysCalibrating(nannyml.CBPE):
    """Left alone, it skips the calibration where that seems to change little."""

    def fit(self, reference):
        super().fit(reference)
        self.needs_calibration = True
        self.calibrator.fit(reference["score"], reference["label"])


def estimates(table, reference):
    table, reference = (
        own.assign(prediction=(own["score"] >= 0.5).astype(int)) for own in (table, reference)
    )
    estimator = AlwaysCalibrating(
        metrics=list(NAMES),
        y_pred_proba="score",
        y_pred="prediction",
        y_true="label",
        problem_type="classification_binary",
        chunk_number=1,
    )
    estimator.fit(reference)
    found = estimator.estimate(table.drop(columns="label")).filter(period="analysis").to_df()
    return {f"estimated({ours})": found[theirs, "value"].iloc[0] for theirs, ours in NAMES.items()}
