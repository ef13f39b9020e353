from reading import read  # noqa: F401
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest


def paired_bleu(table):
    """The paired bootstrap, with its default of 1,000 resamples."""
    table = table.collect()
    systems = [(name, table[name].to_list()) for name in ("old", "prediction")]
    metric = BLEU(references=[table["target"].to_list()])
    _, scores = PairedTest(systems, {"BLEU": metric}, references=None, test_type="bs")()
    return {"bleu": scores["BLEU"][1].score / 100}
