from tallybayes.cli.arguments import DETECT, File, ModelFile, Output, Reading, Target
from tallybayes.cli.terminal import counted, say


def update(
    model: ModelFile, file: File, /, *, output: Output = None, target: Target = None, reading: Reading = DETECT
) -> None:
    """Add labelled rows to a model.

    Parameters
    ----------
    output
        Where to save the result. By default, in place.
    """
    from tallybayes.cli.estimators import load_updatable
    from tallybayes.cli.files import Testing, check_output

    check_output(output or model, file)
    estimator = load_updatable(model)
    data, known = Testing(file, reading, target, estimator._model, learns=True), estimator.classes_.tolist()
    estimator.partial_fit(data.stream, data.target).save(output or model)
    say(data.description())
    if new := [str(label) for label in estimator.classes_.tolist() if label not in known]:
        say(f"New classes: {', '.join(new)}.")
    say(f"Added {counted(data.n_labelled, 'row')}, and saved {output or model}.")
