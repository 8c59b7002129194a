"""Slow, obviously right twins, built on scikit-learn."""

import numpy as np
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import SVC

from pathsure.subjects.peers.classifiers import SVM_COST

CLASSIFIERS = {"svm": lambda: SVC(kernel="linear", C=SVM_COST), "bayes": BernoulliNB}


def training_errors(matrix, good, columns, classifier="svm"):
    chosen = matrix[:, columns]
    return int(np.sum(CLASSIFIERS[classifier]().fit(chosen, good).predict(chosen) != good))


def forward(matrix, good, count, classifier="svm", remember=False):
    """Forward fitting: the columns, and the training errors left. `remember` skips fits to the same points."""
    chosen, errors = [], None
    for step in range(count):
        cells = 2 * matrix[:, chosen] @ (1 << np.arange(step)) + good
        results = {}
        for column in np.setdiff1d(np.arange(matrix.shape[1]), chosen):
            key = np.sort(cells[matrix[:, column] > 0]).tobytes() if remember else column
            if key not in results:
                results[key] = training_errors(matrix, good, [*chosen, column], classifier), column
        errors, best = min(results.values())
        chosen.append(best)
    return chosen, errors


def less_redundancy(matrix, good, chosen):
    """Each column's information about the label, less its mean information about the chosen columns."""
    return np.array(
        [
            mutual_info_score(column, good)
            - sum(mutual_info_score(column, matrix[:, other]) for other in chosen) / max(len(chosen), 1)
            for column in matrix.T
        ]
    )
