from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallybayes.cli.arguments import DETECT, File, ModelFile, Reading, Target
from tallybayes.cli.terminal import say


def report(
    model: ModelFile,
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The HTML file to write.")],
    target: Target = None,
    reading: Reading = DETECT,
) -> None:
    """Write one self-contained page about a model on a labelled file."""
    from tallybayes.cli.files import Testing, check_output
    from tallybayes.io.atomic import replacing
    from tallybayes.persistence.archive import read_model
    from tallybayes.report.page import render

    check_output(output, model, file)
    recipe, fitted = read_model(model)
    data = Testing(file, reading, target, fitted)
    summary = data.measured(fitted).summary()
    page = render(
        fitted, data.stream.sample, data.target, summary, model=recipe.estimator, file=Path(data.file.name).name
    )
    with replacing(output) as sink:
        sink.write(page.encode())
    say(f"Wrote {output}.")
