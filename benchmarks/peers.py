"""The other classifiers of raw tables."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def with_dates_as_integers(X):
    dates = X.select_dtypes(["datetime", "datetimetz"])
    return X.assign(**{name: dates[name].astype("int64") for name in dates})


class LightGBM:
    """Default LightGBM, with strings as categories."""

    def fit(self, X, y):
        self.strings = dict.fromkeys(with_dates_as_integers(X).select_dtypes(exclude="number"), "category")
        self.model = LGBMClassifier(verbose=-1).fit(self.prepared(X), y)
        self.classes_ = self.model.classes_
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepared(X))

    def prepared(self, X):
        X = with_dates_as_integers(X).astype(self.strings)
        return X.set_axis(range(X.shape[1]), axis=1)  # it refuses some names


class CatBoost:
    """Default CatBoost, with strings as `cat_features`."""

    def fit(self, X, y):
        from catboost import CatBoostClassifier

        self.strings = list(with_dates_as_integers(X).select_dtypes(exclude="number"))
        self.model = CatBoostClassifier(verbose=False, allow_writing_files=False, cat_features=self.strings)
        self.classes_ = self.model.fit(self.prepared(X), y).classes_.astype(str)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepared(X))

    def prepared(self, X):
        return with_dates_as_integers(X).assign(**{name: X[name].map(str) for name in self.strings})


class OptBinning:
    """optbinning's default bins under a logistic regression, with learned points for missing cells."""

    def fit(self, X, y):
        from optbinning import BinningProcess, Scorecard

        X = X.dropna(axis=1, how="all")  # which it refuses
        self.columns = list(X)
        self.strings = list(with_dates_as_integers(X).select_dtypes(exclude="number"))
        self.classes_, labels = np.unique(y, return_inverse=True)
        bins = BinningProcess(list(X), categorical_variables=self.strings)
        self.model = Scorecard(bins, LogisticRegression(max_iter=1000))
        self.model.fit(self.prepared(X), labels, metric_missing="empirical")
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepared(X))

    def prepared(self, X):
        return with_dates_as_integers(X[self.columns]).astype(dict.fromkeys(self.strings, object))


def logistic_regression():
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    strings = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, strings), LogisticRegression(max_iter=1000))
