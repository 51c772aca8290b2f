from tallybayes.cli.arguments import DETECT, File, ModelFile, Reading
from tallybayes.cli.terminal import bar, counted, progress, say, show_table
from tallybayes.printable import printable


def explain(model: ModelFile, file: File, /, *, row: int = 0, top: int = 15, reading: Reading = DETECT) -> None:
    """Draw the evidence for and against one row's prediction.

    Parameters
    ----------
    row
        Counted from 0, below the header.
    top
        How many terms to show.
    """
    from tallybayes.cli.files import for_model
    from tallybayes.inspection import explanation
    from tallybayes.io.read import TableFile
    from tallybayes.persistence.archive import read_model
    from tallybayes.scoring import outputs

    _, fitted = read_model(model)
    source = TableFile(file, reading, progress)
    if not 0 <= row < source.raw.n_rows:
        raise ValueError(
            f"There is no row {row}: {source.name} has {counted(source.raw.n_rows, 'row')}. --row counts from 0."
        )
    cells = for_model(source, fitted)(source.raw.row(row))
    ranked = sorted(
        zip(fitted.score(cells, outputs.probabilities)[0], fitted.tallies.classes.tolist(), strict=True),
        key=lambda each: -each[0],
    )
    say(f"Row {row} (counting from 0): " + ", ".join(f"{label} {probability:.1%}" for probability, label in ranked[:4]))
    best, rival = ranked[0][1], ranked[:2][-1][1]
    shown = explanation.contrast(explanation.explain(fitted, cells), best, rival, max(top, 1))
    widest = max(abs(evidence) for *_, evidence in shown) or 1
    show_table(
        ["term", "value", "nats", f"for {printable(rival, 16)} ".rjust(16) + f"| for {printable(best, 16)}"],
        (
            (printable(term, 44), printable(value or "", 36), f"{evidence:+6.2f}", bar(evidence / widest, 16))
            for term, value, evidence in shown
        ),
        n_left=4,
    )
