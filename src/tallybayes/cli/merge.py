from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallybayes.cli.terminal import counted, say


def merge(*models: Path, output: Annotated[Path, Parameter(name=["--output", "-o"])]) -> None:
    """Join models that share a plan, as if one had been fitted on all their rows.

    Parameters
    ----------
    models
        Saved models. Train the later ones with --plan-from the first.
    output
        Where to save the result.
    """
    from tallybayes.cli.estimators import load_updatable
    from tallybayes.cli.files import check_output

    if len(models) < 2:
        raise ValueError("Give at least two models to merge.")
    check_output(output)
    total = load_updatable(models[0])
    for path in models[1:]:
        other = load_updatable(path)
        try:
            total = total.merge(other)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    total.save(output)
    say(f"Merged {counted(len(models), 'model')} into {output}.")
