from evidently import BinaryClassification, DataDefinition, Dataset, Report, metrics
from evidently.tests import gte
from with_scikit_learn import read  # noqa: F401

# Evidently has no average precision.
FIVE = {
    "auc": metrics.RocAuc,
    "recall": metrics.Recall,
    "precision": metrics.Precision,
    "f1": metrics.F1Score,
    "log_loss": metrics.LogLoss,
}


def values(names, report):
    return {name: metric["value"] for name, metric in zip(names, report.dict()["metrics"], strict=True)}


def six(table):
    task = BinaryClassification(target="label", prediction_probas="score")
    dataset = Dataset.from_pandas(table, DataDefinition(classification=[task]))
    return values(FIVE, Report([metric(tests=[gte(0)]) for metric in FIVE.values()]).run(dataset))


def drift(table, reference):
    numbers, categories = (list(table.filter(regex=pattern)) for pattern in ("^x", "^c"))
    definition = DataDefinition(numerical_columns=numbers, categorical_columns=categories)
    report = Report([metrics.ValueDrift(column=column, method="psi") for column in table])
    found = values(table, report.run(*(Dataset.from_pandas(own, definition) for own in (table, reference))))
    # Evidently bins numbers by width and modelgate by decile, so only categories can agree.
    return {f"psi(column={column})": found[column] for column in categories}
