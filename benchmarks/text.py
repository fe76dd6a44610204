"""Times text classification against scikit-learn, on a tenth of banking77 and on all of it.

    python benchmarks/text.py DATA_FOLDER

Both sides cut the same kinds of terms and fit one linear SVM, on one thread. `auto` is the whole
training call: five folds, calibration, the last fit and the report. Accuracy is on the published
test rows.
"""

import argparse
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import LinearSVC

from adjudge_models.columns.cells import Sheet
from adjudge_models.encoders.fitting import fit_encoder
from adjudge_models.learners.svm import Svm
from adjudge_models.numerics.run import Run
from adjudge_models.tasks.labels.classification import Classification
from adjudge_models.training import train

TRAINING_ROWS = 10_003
RECIPE = Classification(target="category")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def nearby_words(text: str) -> list[tuple[str, str]]:
    stems = [word[:5] for word in re.findall(r"\w+", text.lower())]
    return [(min(a, b), max(a, b)) for at, a in enumerate(stems) for b in stems[at + 1 : at + 13]]


def compare(taught: pl.DataFrame, held: pl.DataFrame) -> str:
    sheet, records = Sheet.from_records(taught.to_dicts()), held.select("text").to_dicts()
    shared = {"sublinear_tf": True, "min_df": 2}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **shared)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared)
    nearby = TfidfVectorizer(analyzer=nearby_words, **shared)
    terms = FeatureUnion(
        [("words", words), ("grams", grams), ("nearby", nearby)], transformer_weights={"words": 0.7}
    )
    peer = make_pipeline(terms, LinearSVC(C=0.5))

    def fit_once() -> None:
        examples = fit_encoder(RECIPE.prepare(sheet).lesson, "scaled", 0)[1]
        Svm(c=0.5).fit(examples, Run(threads=1))

    our_fit = timed(fit_once)[1]
    peer_fit = timed(lambda: peer.fit(taught["text"], taught["category"]))[1]
    trained, whole = timed(lambda: train(sheet, RECIPE))
    answers, our_scoring = timed(lambda: trained.pipeline.predict(records))
    labels, peer_scoring = timed(lambda: peer.predict(held["text"]))
    truth = held["category"].to_numpy()
    accuracy = np.mean(truth == [answer["label"] for answer in answers])
    return (
        f"{len(taught):>6} rows  fit {our_fit:.2f} / {peer_fit:.2f} s  "
        f"score {our_scoring:.2f} / {peer_scoring:.2f} s  "
        f"accuracy {accuracy:.4f} / {np.mean(truth == labels):.4f}  auto {whole:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    table = pl.read_csv(parser.parse_args().data / "banking77.csv.gz")
    taught, held = table[:TRAINING_ROWS], table[TRAINING_ROWS:]
    compare(taught[:500], held[:10])  # loads the kernels
    print("ours / scikit-learn")
    for stride in (10, 1):
        print(compare(taught[::stride], held))


if __name__ == "__main__":
    main()
