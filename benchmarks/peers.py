"""What a careful scikit-learn user would write."""

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler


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


class LightGBM:
    """Default LightGBM, with strings as categories."""

    def fit(self, X, y):
        self.strings = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
        self.model = LGBMClassifier(verbose=-1).fit(self.prepared(X), y)
        self.classes_ = self.model.classes_
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepared(X))

    def prepared(self, X):
        return X.astype(self.strings).set_axis(range(X.shape[1]), axis=1)  # it refuses some names


def logistic_regression():
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    strings = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, strings), LogisticRegression(max_iter=1000))
