"""Refuse to match rows by position with a query that may give them in another order each time that it runs."""

import re
from typing import Any

from tallybayes.tables.libraries import is_duckdb, is_lazy, unwrapped

_DUCKDB_STEP = re.compile(r"(?i)(?:╭─ |│ +)[a-z_ ]*?(?:(order[ _]by|top[ _]n)|group[ _]by|join|window) [─ ]")


def check_row_order(query: Any, remedy: str) -> None:
    if not has_row_order(query):
        raise ValueError(
            "This query has a join, a group_by or a unique step, so its rows come in no promised order and cannot be "
            f"matched by position. {remedy}, or collect the query first, or sort it by a unique key."
        )


def has_row_order(query: Any, *, is_run_once: bool = False) -> bool:
    """With `is_run_once`, the steps that several branches of a polars query share count as ordered."""
    query = unwrapped(query)
    if is_lazy(query):
        return _is_ordered(query._ldf.visit(), is_run_once)  # explain() does not show whether a join keeps its order
    if is_duckdb(query):
        last_step = _DUCKDB_STEP.search(query.explain())
        return not last_step or bool(last_step[1])
    return True


def _is_ordered(plan: Any, is_run_once: bool) -> bool:
    """Walk a polars plan from its current step towards its sources."""
    try:
        step = plan.view_current_node()
    except NotImplementedError:  # such as a function of the user's, which is given its rows in order
        step = None
    match type(step).__name__:
        case "Sort":
            return True
        case "Cache" if is_run_once:
            return True
        case "GroupBy" if not step.maintain_order:
            return False
        case "Distinct" if not step.options[2]:
            return False
        case "Join" if step.options[-1] == "none" and "asof" not in str(step.options[0]).lower():
            return False
    for source in plan.get_inputs():
        plan.set_node(source)
        if not _is_ordered(plan, is_run_once):
            return False
    return True
