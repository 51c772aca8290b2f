"""What every workflow takes: a model or its file, and a table or its file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tallybayes.base.interface import require
from tallybayes.io.atomic import PathLike, is_path
from tallybayes.models.fitted import Fitted, HoldsModel
from tallybayes.models.mixed import check_kinds
from tallybayes.persistence.archive import read_model
from tallybayes.schema.options import FileOptions
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.opening import open_labelled, open_rows
from tallybayes.sources.raw import AlignedBatch
from tallybayes.sources.source import Purpose, Source

type Model = HoldsModel | PathLike


class NamedModel(NamedTuple):
    """A fitted model, with the name of its estimator's class."""

    name: str
    fitted: Fitted


def open_model(model: Any) -> NamedModel:
    """Return the model that an estimator or a file holds. A file is read without scikit-learn."""
    if is_path(model):
        saved = read_model(model)
        return NamedModel(saved.recipe.estimator, saved.fitted)
    if not hasattr(type(model), "_model"):
        found = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}".removeprefix("builtins.")
        raise ValueError(f"model must be a fitted tallybayes estimator or the path of one, not {found}.")
    return NamedModel(type(model).__name__, model._model)


@contextmanager
def dask_client(scheduler: str | None) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at an address, or None if there is no address."""
    if scheduler is None:
        yield None
        return
    require("dask")
    from distributed import Client

    with Client(scheduler, timeout=10) as client:
        yield client


def training_rows(X: Any, purpose: Purpose, kinds: Mapping[Any, str] | None) -> LabelledSource:
    """Open rows or documents for a new model to learn from, after checking the `kinds` that the user gives."""
    return open_labelled(X, purpose._replace(kinds=check_kinds(kinds or None), learns=True, takes_documents=True))


def model_tables(fitted: Fitted, X: Any, options: FileOptions, keep: Sequence[str] | None = ()) -> Source[AlignedBatch]:
    """Open unlabelled rows for a fitted model to read once, with the columns to `keep`. None keeps them all."""
    return open_rows(X, purpose := Purpose(fitted, options=options)).tables(purpose, keep)
