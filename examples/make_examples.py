"""Train small models and write their held-out predictions: python examples/make_examples.py [FOLDER]"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SEED = 0
FOLDS = KFold(5, shuffle=True, random_state=SEED)


def held_out_probabilities(features, labels):
    """Each row is scored by a logistic regression that was trained without it."""
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_predict(model, features, labels, cv=FOLDS, method="predict_proba")


def tumours(*measures):
    data = datasets.load_breast_cancer()
    features = pl.DataFrame(data.data, schema=data.feature_names.tolist())
    malignant = 1 - data.target
    champion = features.select("mean radius", "mean texture")
    return {
        "id": np.arange(1, len(malignant) + 1),
        "site": np.random.default_rng(SEED).choice(["north", "south", "west"], len(malignant)),
        "size": np.where(features["mean radius"] < 14, "small", "large"),
        "label": malignant,
        "score": held_out_probabilities(features.select(measures).to_numpy(), malignant)[:, 1],
        "champion_score": held_out_probabilities(champion.to_numpy(), malignant)[:, 1],
    }


def cancer():
    return tumours("mean radius", "mean texture", "mean smoothness", "mean concave points")


def cancer_weak():
    return tumours("mean texture", "mean smoothness", "mean symmetry")


def cancer_export():
    """As if the model's output had been quantised to eight bits."""
    rows = cancer()
    quantised = np.round(rows["score"] * 255) / 255
    return {"id": rows["id"], "site": rows["site"], "score": quantised, "original_score": rows["score"]}


def rare_digit():
    pixels, digit = datasets.load_digits(return_X_y=True)
    kept = (digit != 9) | (np.random.default_rng(SEED).random(len(digit)) < 0.3)
    is_nine = (digit[kept] == 9).astype(int)
    return {"label": is_nine, "score": held_out_probabilities(pixels[kept], is_nine)[:, 1]}


def spam():
    features, is_spam = datasets.make_classification(
        1500, n_informative=6, n_clusters_per_class=1, weights=[0.7], class_sep=1.6, random_state=SEED
    )
    return {
        "label": np.where(is_spam, "spam", "ham"),
        "score": held_out_probabilities(features, is_spam)[:, 1],
    }


def diabetes():
    features, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    return {
        "age": features[:, 0].astype(int),
        "sex": features[:, 1].astype(int),
        "target": progression.astype(int),
        "prediction": cross_val_predict(LinearRegression(), features, progression, cv=FOLDS).round(1),
    }


def wine():
    features, cultivar = datasets.load_wine(return_X_y=True)
    names = np.array(["a", "b", "c"])
    scores = held_out_probabilities(features[:, :5], cultivar)
    return {"label": names[cultivar], **{f"p_{name}": scores[:, i] for i, name in enumerate(names)}}


def digit_tags():
    pixels, digit = (array[:600] for array in datasets.load_digits(return_X_y=True))
    tags = {"even": digit % 2 == 0, "large": digit >= 5, "loop": np.isin(digit, [0, 6, 8, 9])}
    truth = {f"is_{tag}": has.astype(int) for tag, has in tags.items()}
    return truth | {f"p_{tag}": held_out_probabilities(pixels, has)[:, 1] for tag, has in tags.items()}


def digit_search():
    """Each of 40 images is a query for the same digit among 30 others."""
    pixels, digit = datasets.load_digits(return_X_y=True)
    embedded = PCA(8, svd_solver="full").fit(pixels[:1000]).transform(pixels)
    random = np.random.default_rng(SEED)
    query = np.repeat(np.arange(1000, 1040), 30)
    item = np.concatenate([random.choice(np.arange(1040, len(digit)), 30, replace=False) for _ in range(40)])
    return {
        "query": query,
        "item": item,
        "score": cosine_similarity(embedded)[query, item],
        "label": (digit[query] == digit[item]).astype(int),
    }


def demand():
    """Six stores' daily sales. The model learns from 20 weeks and forecasts the next 8."""
    random = np.random.default_rng(SEED)
    store, day = (grid.ravel() for grid in np.indices((6, 28 * 7)))
    promotion = random.random(len(day)) < 0.15
    usual = np.array([25, 40, 60, 80, 120, 200])[store] * np.array([0.8, 0.8, 0.9, 1, 1.2, 1.5, 0.8])[day % 7]
    sales = random.poisson(usual * (1 + 0.5 * promotion) * random.lognormal(0, 0.15, len(day)))
    features = np.column_stack([np.eye(6)[store], np.eye(7)[day % 7], promotion])
    past = day < 20 * 7
    forecast = PoissonRegressor(alpha=1e-4, max_iter=1000).fit(features[past], sales[past]).predict(features)
    low, high = np.quantile((sales / forecast)[past], [0.1, 0.9])
    return {
        "store": [f"S{number + 1}" for number in store[~past]],
        "date": [date(2025, 1, 6) + timedelta(int(number)) for number in day[~past]],
        "target": sales[~past],
        "prediction": forecast[~past].round(1),
        "p10": (low * forecast[~past]).round(1),
        "p90": (high * forecast[~past]).round(1),
    }


def claims():
    """Simulated motor policies. The target is the cost of claims for each year insured."""
    random, rows = np.random.default_rng(SEED), 46_000
    age, power = random.integers(18, 80, rows), random.normal(size=rows)
    is_urban, exposure = random.random(rows) < 0.4, random.integers(6, 13, rows) / 12
    features = np.column_stack([np.log(age / 40), power, is_urban])
    count = random.poisson(exposure * np.exp(features @ [-0.7, 0.35, 0.4] - 0.9))
    target = random.gamma(4 * count, 200) / exposure
    past, now = slice(6000, None), slice(6000)
    model = PoissonRegressor(alpha=0, solver="newton-cholesky")
    model.fit(features[past], target[past], sample_weight=exposure[past])
    return {
        "exposure": exposure[now].round(2),
        "target": target[now].round(),
        "prediction": model.predict(features[now]).round(),
    }


def assistant_eval():
    random = np.random.default_rng(SEED)
    correct = random.random(400) < 0.9
    return {
        "topic": random.choice(["billing", "returns", "shipping"], 400),
        "correct": correct,
        "rating": 1 + random.binomial(4, np.where(correct, 0.88, 0.35)),
        "latency_ms": random.lognormal(6.5, 0.45, 400).astype(int),
    }


def speech():
    """Simulated commands to a voice assistant, and two models that mishear some of the words."""
    random = np.random.default_rng(SEED)
    parts = (
        ["turn on", "turn off", "check", "please reset"],
        ["the light", "the heating", "the radio", "the alarm", "the fan"],
        ["in the kitchen", "in the hall", "in my room", "upstairs"],
        ["now", "at nine", "in ten minutes", "tonight"],
    )
    targets = [" ".join(map(random.choice, parts)) for _ in range(400)]
    speaker = np.arange(400) // 5
    line = np.where(speaker % 2, "phone", "studio")
    difficulty = random.lognormal(0, 0.3, 80)[speaker] * np.where(line == "phone", 1.4, 0.6)

    def heard(rate):
        return [
            " ".join(
                random.choice(["a", "and", "then", "night", "all"]) if random.random() < rate * own else word
                for word in target.split()
            )
            for target, own in zip(targets, difficulty, strict=True)
        ]

    models = {"prediction": heard(0.06), "production": heard(0.11)}
    return {"speaker": speaker, "line": line, "target": targets, **models}


def orders(rows, first):
    """Simulated orders from the number `first` on, and whether each was returned."""
    random = np.random.default_rng(first)
    number = first + np.arange(rows)
    age, amount = random.integers(18, 80, rows), random.lognormal(4, 0.6, rows).round(2)
    channel = random.choice(["web", "app", "phone"], rows, p=[0.5, 0.35, 0.15])
    odds = np.exp(1.8 * np.log(amount) - 0.04 * age - 6.5)
    return pl.DataFrame(
        {
            "order": [f"A{own}" for own in number],
            "customer": number // 2,
            "age": age,
            "channel": channel,
            "amount": amount,
            "label": (random.random(rows) < odds / (1 + odds)).astype(int),
        }
    )


def scored_orders(table):
    def features(own):
        return np.column_stack([own["age"], np.log(own["amount"])])

    training = orders(1000, 10_000)
    model = LogisticRegression(tol=1e-8).fit(features(training), training["label"])
    return table.with_columns(score=model.predict_proba(features(table))[:, 1])


def orders_train():
    return scored_orders(orders(1000, 10_000))


def orders_test():
    return scored_orders(orders(600, 20_000))


def orders_broken():
    """The app stopped sending the amount, and a new channel opened."""
    channel = pl.col("channel")
    return orders_test().with_columns(
        amount=pl.when(channel != "app").then("amount"),
        channel=pl.when(pl.col("customer") % 40 == 0).then(pl.lit("kiosk")).otherwise(channel),
    )


TABLES = (
    cancer,
    cancer_weak,
    cancer_export,
    rare_digit,
    spam,
    diabetes,
    wine,
    digit_tags,
    digit_search,
    demand,
    claims,
    assistant_eval,
    speech,
    orders_train,
    orders_test,
    orders_broken,
)

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for table in TABLES:
        rounded = pl.DataFrame(table()).with_columns(pl.col(pl.Float64).round(4))
        rounded.write_csv(folder / f"{table.__name__}.csv")
