from collections import Counter

from tallybayes.cli.arguments import ModelFile
from tallybayes.cli.terminal import counted, say, show_table
from tallybayes.printable import printable


def inspect(model: ModelFile, /, *, top: int = 15) -> None:
    """Show a model's classes, columns, structure and strongest terms.

    Parameters
    ----------
    top
        How many terms to show.
    """
    from tallybayes.inspection.importance import importances
    from tallybayes.inspection.naming import JOIN, column_label
    from tallybayes.persistence.archive import read_model

    recipe, fitted = read_model(model)
    schema, counts = fitted.schema, fitted.tallies.class_counts
    calibration = f" Calibrated, with temperature {fitted.calibration.temperature:.3g}." if fitted.calibration else ""
    say(f"{recipe.estimator}, fitted on {counts.sum():,.0f} rows to predict {schema.target or 'a label'}.{calibration}")
    shares = zip(fitted.tallies.classes.tolist(), counts, counts / counts.sum(), strict=True)
    show_table(["class", "rows", "share"], ((label, f"{count:,.0f}", f"{share:.1%}") for label, count, share in shares))
    kinds = [
        (column_label(name, schema), (schema.kinds or {}).get(name, schema.types.get(name, "number")))
        for name in schema.columns[:200]
    ]
    kinds += [(f"({counted(len(schema.columns) - 200, 'more column')})", "")] if len(schema.columns) > 200 else []
    show_table(["column", "kind"], kinds, n_left=2)

    terms = importances(fitted)
    orders = Counter(
        0 if word is not None else 1 if term in schema.used else term.count(JOIN) + 1
        for term, word in terms["term", "value"].iter_rows()
    )
    sizes = [
        counted(n, "word") if not order else f"{counted(n, 'term')} of {counted(order, 'column')}"
        for order, n in sorted(orders.items())
    ]
    say()
    say(f"Structure: {', '.join(sizes) or 'the prior alone'}.")
    show_table(
        ["strongest terms", "speaks for", "importance"],
        (
            (printable(term if word is None else f"{term}: {word}", 70), "" if label is None else label, f"{size:.3f}")
            for term, word, size, label in terms.head(top).iter_rows()
        ),
        n_left=2,
    )
