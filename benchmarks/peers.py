"""The other classifiers of raw tables."""

from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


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
