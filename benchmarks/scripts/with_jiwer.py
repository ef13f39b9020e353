import jiwer
from reading import read  # noqa: F401


def wer(table):
    table = table.collect()
    return {"wer": jiwer.wer(table["target"].to_list(), table["prediction"].to_list())}
