"""Keep each row of a lazy query with its own label and weight."""

from typing import Any

from tallybayes.tables.libraries import is_lazy, native, unwrapped
from tallybayes.tables.row_order import check_row_order, has_row_order

_REMEDY = "Keep y and sample_weight in X and pass their columns' names"


def paired(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """The same three, ready to read. Lazy labels and weights become columns of a lazy X, so one run gives them all."""
    X, beside = unwrapped(X), {"y": unwrapped(y), "sample_weight": unwrapped(sample_weight)}
    if is_lazy(X) and (lazy := {argument: query for argument, query in beside.items() if is_lazy(query)}):
        X, names = _side_by_side(X, lazy)
        beside |= names
    for argument, values in beside.items():
        if values is not None and not isinstance(values, str | int | float):
            check_row_order(X, _REMEDY)
            check_row_order(values, _REMEDY)
            beside[argument] = _column(values, argument) if is_lazy(values) else native(values)
    return native(X), beside["y"], beside["sample_weight"]


def _name(query: Any, argument: str) -> str:
    if len(names := query.collect_schema().names()) != 1:
        raise ValueError(f"{argument} must be one column, but it has {len(names)}.")
    return names[0]


def _column(query: Any, argument: str) -> Any:
    return query.collect().get_column(_name(query, argument))


def _side_by_side(X: Any, queries: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    """One query with all the columns, and the name in it of each of `queries`."""
    import polars as pl

    taken, names = set(X.collect_schema()), {}
    for argument, query in queries.items():
        names[argument] = f"\0{argument}" if (name := _name(query, argument)) in taken else name
        taken.add(names[argument])
    columns = [query.select(pl.first().alias(names[argument])) for argument, query in queries.items()]
    whole = pl.concat([X, *columns], how="horizontal")
    if not has_row_order(whole, is_run_once=True):
        check_row_order(whole, _REMEDY)
    return whole, names
