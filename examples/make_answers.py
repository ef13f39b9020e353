"""Asks two language models about 60 made-up delivery notes, and saves what they answer.

It needs torch and transformers, and downloads the two FLAN-T5 models.
"""

import random
from pathlib import Path

import polars as pl
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAMES = ["Anna", "Ben", "Carla", "David", "Elena", "Farid", "Grace", "Hugo"]
CITIES = ["Leeds", "Madrid", "Oslo", "Paris", "Rome", "Vienna", "Dublin", "Lisbon"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


def questions():
    rng = random.Random(0)
    for note in range(60):
        sender, receiver = rng.sample(NAMES, 2)
        origin, city = rng.sample(CITIES, 2)
        due, day = rng.sample(DAYS, 2)
        text = (
            f"{sender} sent {receiver} a parcel from {origin} to {city}. "
            f"It was due on {due}, but came on {day}."
        )
        for topic, question, expected in [
            ("who", "Who received the parcel?", receiver),
            ("where", "Where is the parcel now?", city),
            ("when", "On which day did the parcel arrive?", day),
        ]:
            yield {"note": note, "topic": topic, "prompt": f"{text} {question}", "expected": expected}


def ask(name, prompts):
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
    tokens = model.generate(**tokenizer(prompts, return_tensors="pt", padding=True), max_new_tokens=6)
    return tokenizer.batch_decode(tokens, skip_special_tokens=True)


if __name__ == "__main__":
    table = pl.DataFrame(questions())
    for size in ("small", "base"):
        answers = pl.Series(ask(f"google/flan-t5-{size}", table["prompt"].to_list()))
        table.with_columns(answer=answers).write_csv(Path(__file__).with_name(f"answers_{size}.csv"))
