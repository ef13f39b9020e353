"""Writes inspect_log.json: a simulated evaluation, laid out as Inspect writes one. No model was run."""

import json
import random
from pathlib import Path

SAMPLES, EPOCHS, ERRORED = 120, 2, (17, 2)
TOPICS = ("arithmetic", "dates", "units")


def samples():
    draw = random.Random(0)
    ease = {id: draw.betavariate(4, 1) for id in range(1, SAMPLES + 1)}
    for epoch in range(1, EPOCHS + 1):
        for id, chance in ease.items():
            sample = {"id": id, "epoch": epoch, "metadata": {"topic": TOPICS[id % len(TOPICS)]}}
            if (id, epoch) == ERRORED:
                yield sample | {"error": {"message": "The request timed out."}}
            else:
                yield sample | {"scores": {"match": {"value": "C" if draw.random() < chance else "I"}}}


if __name__ == "__main__":
    spec = {
        "task": "quiz",
        "dataset": {"sample_ids": list(range(1, SAMPLES + 1))},
        "config": {"epochs": EPOCHS},
    }
    header = json.dumps({"version": 2, "status": "success", "eval": spec}).removesuffix("}")
    rows = ",\n".join(map(json.dumps, samples()))
    Path(__file__).with_name("inspect_log.json").write_text(f'{header}, "samples": [\n{rows}\n]}}\n')
