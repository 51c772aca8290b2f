"""Naive Bayes on a raw table, as a careful scikit-learn user would write it."""

import numpy as np
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder


def add_one(codes):
    return codes + 1


class NaivePipeline:
    """Imputers, an ordinal encoder, CategoricalNB and GaussianNB over a pandas frame."""

    def fit(self, X, y):
        numbers = list(X.select_dtypes("number"))
        strings = [name for name in X if name not in numbers]
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        parts = [
            (numbers, [SimpleImputer(), GaussianNB()]),
            (
                strings,
                [
                    SimpleImputer(strategy="most_frequent"),
                    encoder,
                    FunctionTransformer(add_one),
                    CategoricalNB(),
                ],
            ),
        ]
        self.parts = [(names, make_pipeline(*steps).fit(X[names], y)) for names, steps in parts if names]
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior = np.log(counts / counts.sum())
        return self

    def predict_proba(self, X):
        scores = sum(
            model[-1].predict_joint_log_proba(model[:-1].transform(X[names])) - self.log_prior
            for names, model in self.parts
        )
        return softmax(scores + self.log_prior, axis=1)
