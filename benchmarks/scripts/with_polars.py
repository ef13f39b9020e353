from reading import read  # noqa: F401


def join(predictions, labels):
    return {"rows": predictions.join(labels, on="id").collect().height}
