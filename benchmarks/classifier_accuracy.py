"""The classifier's errors with default settings, beside logistic regression and an RBF SVM.

    python -m benchmarks.classifier_accuracy [--data FOLDER]

FOLDER holds Microsoft's half-moons and wine samples as ms_NAME_train.csv and ms_NAME_validation.csv.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import print_table
from qnm_hw.classifier.estimator import CircuitCentricClassifier
from qnm_hw.reading import read_table


def models(**settings: object) -> list:
    return [
        CircuitCentricClassifier(**settings),
        CircuitCentricClassifier(**settings, objective="likelihood"),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(StandardScaler(), SVC()),
    ]


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = read_table(path)
    return table.matrix(table.columns[:-1]), table.integers("label")


def rows(options: argparse.Namespace) -> Iterator[list[str]]:
    sets = {"Breast cancer": load_breast_cancer, "Wine, three classes": load_wine}
    for name, load in (sets | ({"Digits, ten classes": load_digits} if options.digits else {})).items():
        X, y = load(return_X_y=True)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        errors = [f"{np.mean(cross_val_predict(model, X, y, cv=folds) != y):.1%}" for model in models()]
        yield [f"{name}, five folds", *errors]
    for name, copies in (("half_moons", 2), ("wine", 1)) if options.data else ():
        train, (X, y) = (read(options.data / f"ms_{name}_{part}.csv") for part in ("train", "validation"))
        misses = [
            f"{np.sum(model.fit(*train).predict(X) != y)} of {len(y)}" for model in models(copies=copies)
        ]
        yield [f"Microsoft's {name.replace('_', '-')}, copies={copies}", *misses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--digits", action="store_true", help="add ten classes, which takes minutes")
    headers = ["Data", "Classifier", "Likelihood objective", "Logistic regression", "RBF SVM"]
    print_table(headers, rows(parser.parse_args()))


if __name__ == "__main__":
    main()
