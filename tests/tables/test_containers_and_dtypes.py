"""Whatever scikit-learn's five models accept as X, y, classes or sample_weight, ours accept, with equal results."""

import array
import collections
import decimal
import warnings

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes

import tallybayes as tb
from tests.support.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")

NUMPY = [*"?bhilBHILefdg", ">f8", ">i4", "O"]
PANDAS = ["Int8", "Int64", "UInt16", "Float32", "Float64", "boolean", "category", "Sparse[int]", "Sparse[float]"]
PANDAS += [f"{name}[pyarrow]" for name in ("bool", "int8", "uint64", "float32", "double")]
POLARS = [pl.Boolean, pl.Int8, pl.UInt32, pl.Int64, pl.Int128, pl.Float32, pl.Float64, pl.Decimal(9, 1)]
ARROW = [pa.bool_(), pa.int8(), pa.uint64(), pa.float32(), pa.float64(), pa.decimal128(22, 1)]
SPARSE = [f"{form}_{kind}" for form in ("csr", "csc", "coo", "lil", "dok", "bsr") for kind in ("array", "matrix")]


def typed_columns(values):
    """A column of strings or of zeros and ones in every type, by the type's name."""
    if isinstance(values[0], str):
        numpy, pandas = ["U", "O", "T"], ["O", "str", "string", "string[pyarrow]", "category"]
        pandas += [pd.ArrowDtype(pa.string()), pd.CategoricalDtype(["unused", *sorted(set(values), reverse=True)])]
        polars = [pl.String, pl.Categorical, pl.Enum(sorted(set(values), reverse=True))]
        arrow = [pa.string(), pa.large_string(), pa.string_view()]
    else:
        numpy, pandas, polars, arrow = NUMPY, [*NUMPY[:12], "O", *PANDAS], POLARS, ARROW
    yield from ((f"numpy {dtype}", np.array(values, dtype)) for dtype in numpy)
    yield from ((f"pandas {dtype}", pd.Series(values).astype(dtype)) for dtype in pandas)
    yield from ((f"polars {dtype}", pl.Series(values).cast(dtype)) for dtype in polars)
    yield from (
        (f"arrow {dtype}", pa.array(values, dtype) if dtype == pa.string_view() else pa.array(values).cast(dtype))
        for dtype in arrow
    )
    yield "arrow dictionary", pa.array(values).dictionary_encode()


def columns(values):
    for name, column in typed_columns(values):
        yield name, column
        if isinstance(column, pd.Series):
            yield from ((f"{name}.{part}", getattr(column, part)) for part in ("values", "array"))
            yield f"{name} frame", column.to_frame()
            if column.dtype != np.float16:
                yield f"{name} index", pd.Index(column)
        elif isinstance(column, pl.Series):
            yield from (
                (f"{name} frame", column.to_frame()),
                (f"{name} narwhals", nw.from_native(column, series_only=True)),
            )
        elif isinstance(column, pa.Array):
            yield from (
                (f"{name} chunks", pa.chunked_array([column[:1], column[1:]])),
                (f"{name} table", pa.table({"y": column})),
            )
        else:
            yield from ((f"{name} list", list(column)), (f"{name} 2-D", column[:, None]))
            yield f"{name} masked", np.ma.array(column, fill_value=None)
    yield from ((cls.__name__, cls(values)) for cls in (list, tuple, collections.deque))
    yield "nested", [[value] for value in values]
    if not isinstance(values[0], str):
        yield from (("array", array.array("i", values)), ("decimals", list(map(decimal.Decimal, values))))


def tables(cells):
    for forms in zip(*(typed_columns(column) for column in cells.T.tolist()), strict=True):
        name, parts = forms[0][0], dict(zip("qpr", (column for _, column in forms), strict=True))
        if name.startswith("numpy"):
            stacked = np.stack(list(parts.values()), axis=1)
            yield from ((name, stacked), (f"{name} F", np.asfortranarray(stacked)), (f"{name} rows", list(stacked)))
            if stacked.dtype.char in "?bhilBHILfdg" and stacked.dtype.isnative:
                yield f"{name} sparse", sparse.csr_array(stacked)
        elif name.startswith("pandas"):
            frame = pd.DataFrame(parts)
            yield from (
                (name, frame),
                (f"{name} values", frame.values),
                (f"{name} numbered", frame.set_axis([7, 2, 4], axis=1)),
            )
            yield f"{name} beside floats", frame.assign(p=cells[:, 1] * 1.0)
            yield f"{name} rows", [row for _, row in frame.iterrows()]
        elif name.startswith("polars"):
            yield from ((name, pl.DataFrame(parts)), (f"{name} narwhals", nw.from_native(pl.DataFrame(parts))))
        else:
            yield from ((name, pa.table(parts)), (f"{name} batch", pa.record_batch(parts)))
    yield from ((name, getattr(sparse, name)(cells)) for name in SPARSE)
    yield from (("lists", cells.tolist()), ("deque", collections.deque(cells.tolist())), ("masked", np.ma.array(cells)))
    yield "numerals", cells.astype(str).astype(object)


def models():
    for name in ("GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"):
        exact = {"var_smoothing": 0} if name == "GaussianNB" else {}
        yield pytest.param(lambda module, name=name, exact=exact: getattr(module, name)(**exact), id=name)


def data(n_rows):
    rng = np.random.default_rng(0)
    cells = np.concatenate([np.eye(3, dtype=int), 1 - np.eye(3, dtype=int), rng.integers(0, 2, (n_rows - 6, 3))])
    return cells, (np.arange(n_rows) // 3 % 2).tolist()


def assert_agree(forms, use, least):
    """`use(module, form)` gives a model and its probabilities. Some forms scikit-learn refuses, but not most."""
    n_compared = 0
    for name, form in forms:
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs, expected = use(naive_bayes, form)
        except Exception, pl.exceptions.PanicException:
            continue
        try:
            ours, found = use(tb, form)
        except Exception as error:
            error.add_note(f"with the form {name!r}")
            raise
        assert ours.classes_.tolist() == theirs.classes_.tolist(), name
        assert_allclose(found, expected, atol=1e-9, err_msg=name)
        n_compared += 1
    assert n_compared >= least


sizes = pytest.mark.parametrize("n_rows", [9, 90])  # few rows and many are read in different ways


@sizes
@pytest.mark.parametrize("model", list(models()))
def test_forms_of_x(model, n_rows):
    cells, y = data(n_rows)

    def use(module, X):
        fitted = model(module).fit(X, y)
        fitted.predict(X)
        # scikit-learn computes in the precision of its input, so its answer comes from the plain cells.
        return fitted, fitted.predict_proba(X) if module is tb else model(module).fit(cells, y).predict_proba(cells)

    assert_agree(tables(cells), use, 150)


@sizes
@pytest.mark.parametrize("model", list(models()))
@pytest.mark.parametrize("labels", [[0, 1], ["no", "é"]])
def test_forms_of_y_and_classes(model, labels, n_rows):
    cells, y = data(n_rows)
    y = [labels[place] for place in y]

    def use_y(module, form):
        fitted = model(module).fit(cells, form)
        assert module is not tb or fitted.score(cells, form) == np.mean(fitted.predict(cells) == np.array(y))
        return fitted, fitted.predict_proba(cells)

    def use_classes(module, form):
        fitted = model(module).partial_fit(cells, y, classes=form)
        return fitted, fitted.predict_proba(cells)

    assert_agree(columns(y), use_y, 40)
    others = {"range": range(2) if labels[0] == 0 else labels, "unique": pd.Series(y).unique()}
    assert_agree([*columns(labels), *others.items()], use_classes, 40)


@sizes
@pytest.mark.parametrize("model", list(models()))
def test_forms_of_sample_weight(model, n_rows):
    cells, y = data(n_rows)
    weights = (np.arange(n_rows) != 7).astype(int).tolist()

    def use(module, form):
        fitted = model(module).fit(cells, y, sample_weight=form)
        return fitted, fitted.predict_proba(cells)

    assert_agree([*columns(weights), ("int", 2), ("float", np.float64(0.5))], use, 100)


def table_case():
    return next(case for case in CASES if str(case) == "MixedNB").data()


class ArrowStream:
    """A frame of a library that we have never heard of."""

    def __init__(self, frame):
        self.table = pa.Table.from_pandas(frame, preserve_index=False)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


FOREIGN = {
    "narwhals pandas": nw.from_native,
    "narwhals lazy": lambda X: nw.from_native(pl.from_pandas(X)).lazy(),
    "narwhals duckdb": lambda X: nw.from_native(duckdb.from_df(X)),
    "duckdb": duckdb.from_df,
    "batch reader": lambda X: pa.Table.from_pandas(X).to_reader(),
    "stream": ArrowStream,
}


@pytest.mark.parametrize("form", FOREIGN)
def test_frames_of_other_libraries_go_by_name(form):
    X, y = table_case()
    model, convert = tb.MixedNB().fit(X, y), FOREIGN[form]
    assert_allclose(model.predict_proba(convert(X.iloc[:, ::-1])), model.predict_proba(X))
    for other in (tb.MixedNB().fit(convert(X), y), tb.MixedNB().fit(convert(X.assign(y=y)), "y")):
        assert_allclose(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [1, 2, 3, 4], [2021, 0, 7, 1], pd.date_range("2024", periods=4)])
@pytest.mark.parametrize("cls", [tb.GaussianNB, tb.MixedNB, tb.TAN])
def test_columns_that_are_not_strings_go_by_name(cls, labels, tmp_path):
    X, y = CASES[0].data()
    frame = X.set_axis(labels, axis=1)
    cls().fit(frame, y).save(tmp_path / "m")
    model = tb.load(tmp_path / "m")
    expected = model.predict_proba(frame)
    for other in (frame.iloc[:, [2, 0, 3, 1]], frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
        assert_allclose(model.predict_proba(other), expected)
    if cls is tb.GaussianNB:
        assert_allclose(model.theta_, X.groupby(y).mean())


def test_kinds_go_by_a_frames_own_numbers_and_an_array_by_position():
    X, y = table_case()
    frame = X[["size", "rooms"]].set_axis([1, 0], axis=1)
    assert tb.MixedNB(columns={0: "poisson"}).fit(frame, y).columns_ == {1: "gaussian", 0: "poisson"}
    model = tb.MixedNB().fit(frame.to_numpy(), y)
    assert_array_equal(model.predict_proba(frame), model.predict_proba(frame.to_numpy()))


@pytest.mark.parametrize("label", ["MixedNB", "MixedNB-text", "TextNB", "GaussianNB"])
def test_a_series_is_one_row_of_a_frame(label):
    case = next(case for case in CASES if str(case) == label)
    X, y = case.data()
    model = case.model().fit(X.assign(extra=1.0), y)
    assert_allclose(model.predict_proba(X.assign(extra=1.0).iloc[3]), model.predict_proba(X.assign(extra=1.0))[3:4])


@pytest.mark.parametrize("n_rows", [4, 40, 400])
def test_intervals_are_categories_and_periods_are_dates(n_rows):
    rng = np.random.default_rng(0)
    ranges = pd.cut(pd.Series(rng.random(n_rows)), [0, 0.3, 0.6, 1])
    months = pd.Series(pd.period_range("2020-01", periods=n_rows, freq="M"))
    X, y = pd.DataFrame({"range": ranges, "month": months}), np.arange(n_rows) % 2
    plain = pd.DataFrame({"range": ranges.astype(str), "month": months.dt.to_timestamp()})
    assert_allclose(tb.MixedNB().fit(X, y).predict_proba(X), tb.MixedNB().fit(plain, y).predict_proba(plain))
    assert set(tb.MixedNB().fit(plain, ranges).classes_) == set(ranges.astype(str))


@pytest.mark.parametrize("dtype", ["O", "str", "string", "category"])
def test_the_values_of_a_series_are_documents(dtype):
    texts = pd.Series(["good fun", "bad dull"] * 40, dtype=dtype)
    model = tb.TextNB().fit(texts.values, pd.Series(["p", "q"] * 40).values)
    assert model.predict(texts.unique()).tolist() == ["p", "q"]


@pytest.mark.parametrize("n_rows", [2, 20, 200])
@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, lambda X: pl.DataFrame(X).to_dicts()])
def test_whole_labels_in_a_numeric_frame_stay_whole(form, n_rows):
    X = form({"x": np.linspace(0, 1, n_rows), "y": np.arange(n_rows) % 2, "w": np.full(n_rows, 0.5)})
    model = tb.GaussianNB().fit(X, "y", sample_weight="w")
    assert model.classes_.dtype.kind == "i"
    assert (model.feature_names_in_.tolist(), model.class_count_.sum()) == (["x"], n_rows / 2)


@pytest.mark.parametrize("cls", [tb.CategoricalNB, tb.MixedNB, tb.TAN])
@pytest.mark.parametrize(("first", "then"), [(np.float64, np.float32), (np.float32, np.float64)])
def test_a_category_is_the_same_in_either_precision(cls, first, then):
    doses, y = np.array([0.1, 0.2, 19999.99, np.nan] * 25), [0, 1, 2, 0] * 25
    options = {} if cls is tb.CategoricalNB else {"columns": {"dose": "categorical"}}
    model = cls(**options).fit({"dose": doses.astype(first)}, y)
    assert model.score({"dose": doses.astype(then)}, y) == 1
    twice = cls(**options).fit({"dose": np.tile(doses, 2)}, y * 2).predict_proba({"dose": doses})
    model.partial_fit({"dose": doses.astype(then)}, y)
    for dtype in (first, then):
        assert_allclose(model.predict_proba({"dose": doses.astype(dtype)}), twice)


def test_close_fractions_stay_apart():
    doses = [0.5, 0.50000001, 0.1, 0.1 + 1e-12]
    assert tb.CategoricalNB().fit({"dose": doses}, range(4)).score({"dose": doses}, range(4)) == 1


LONG = {
    "pandas": lambda ids: pd.DataFrame({"id": pd.array(ids, "Int64"), "x": 0.5}),
    "pandas arrow": lambda ids: pd.DataFrame({"id": pd.array(ids, "int64[pyarrow]"), "x": 0.5}),
    "polars": lambda ids: pl.DataFrame({"id": ids, "x": 0.5}),
    "decimal": lambda ids: pl.DataFrame({"id": ids, "x": 0.5}).cast({"id": pl.Decimal(20, 0)}),
    "arrow": lambda ids: pa.table({"id": ids, "x": [0.5] * len(ids)}),
    "dicts": lambda ids: [{"id": number, "x": 0.5} for number in ids],
}


@pytest.mark.parametrize("form", LONG)
@pytest.mark.parametrize("cls", [tb.CategoricalNB, tb.MixedNB, tb.AutoNB])
def test_long_integers_keep_every_digit_beside_a_gap(cls, form):
    ids, y = [2**60 + 1, 2**60 + 2, 2**60 + 3, None] * 30, [0, 1, 2, 0] * 30
    model = cls().fit(LONG[form](ids), y)
    for n_rows in (4, 20, 120):
        assert model.score(LONG[form](ids[:n_rows]), y[:n_rows]) == 1
    assert model.predict([[ids[1], 0.5]]).tolist() == model.predict({"id": str(ids[1]), "x": 0.5}).tolist() == [1]
    with pytest.raises(ValueError, match=r"'id'.*lost its last digits"):
        model.predict(pd.DataFrame({"id": np.array(ids, float), "x": 0.5}))


def test_shap_explains_a_model_of_a_frame():
    shap = pytest.importorskip("shap")
    X, y = CASES[0].data(missing=0)
    model = tb.GaussianNB().fit(X, y)
    explainer = shap.KernelExplainer(model.predict_proba, X[:10])
    values = explainer.shap_values(X[10:12], silent=True)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, model.predict_proba(X[10:12]), atol=1e-9)
