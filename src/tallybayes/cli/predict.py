import sys
from contextlib import nullcontext

from tallybayes.cli.arguments import DETECT, CostsFile, File, ModelFile, Output, Reading


def predict(
    model: ModelFile,
    file: File,
    /,
    *,
    output: Output = None,
    keep: list[str] | None = None,
    costs: CostsFile = None,
    reading: Reading = DETECT,
) -> None:
    """Write each row's prediction and the probability of each class.

    Parameters
    ----------
    output
        A .csv, .tsv, .parquet or .jsonl file. By default, CSV goes to standard output.
    keep
        A column to copy to the output as it is. May be repeated.
    """
    import polars as pl

    from tallybayes.cli.costs import read_costs
    from tallybayes.cli.files import check_output, for_model
    from tallybayes.cli.terminal import progress
    from tallybayes.io.atomic import replacing
    from tallybayes.io.read import TableFile
    from tallybayes.io.write import output_format, write_table
    from tallybayes.persistence.archive import read_model
    from tallybayes.scoring import outputs
    from tallybayes.tables.cell import to_text

    if output:
        check_output(output, file, model, *([costs] if costs else []))
    suffix = output_format(output)
    _, fitted = read_model(model)
    prices = read_costs(costs, fitted.tallies.classes) if costs else None
    source = TableFile(file, reading, progress)
    convert, classes = for_model(source, fitted), pl.Series("prediction", fitted.tallies.classes)
    names = [f"p_{label}" for label in fitted.tallies.classes.tolist()]
    kept = list(dict.fromkeys(source.find(name) for name in keep or []))
    if clash := set(kept) & {"prediction", *names, *(["decision", "expected_cost"] if costs else [])}:
        raise ValueError(f"Cannot keep {clash.pop()!r}: the output has a column of that name. Rename it first.")

    def predicted(batch: pl.DataFrame) -> pl.DataFrame:
        probabilities = fitted.score(convert(batch), outputs.probabilities)
        columns = [*(batch[name] for name in kept), classes.gather(probabilities.argmax(axis=1))]
        columns += map(pl.Series, names, probabilities.T)
        if prices:
            chosen, actions = prices.choose(probabilities), prices.actions
            decisions = pl.Series(
                "decision", [to_text(each) for each in actions] if actions.dtype == object else actions
            )
            columns += [
                decisions.gather(chosen),
                pl.Series("expected_cost", (probabilities * prices.matrix.T[chosen]).sum(axis=1)),
            ]
        return pl.DataFrame(columns)

    with replacing(output) if output else nullcontext(sys.stdout.buffer) as sink:
        write_table(source.raw.map(predicted), sink, suffix)
