from typing import Any

from tallybayes.cli.arguments import DETECT, File, Json, Kinds, Reading, Target
from tallybayes.cli.terminal import counted, progress, say, show_json, show_table


def compare(
    file: File, /, *, target: Target = None, column: Kinds = None, json: Json = False, reading: Reading = DETECT
) -> None:
    """Cross-validate every model that suits the file, and rank them by log loss."""
    from tallybayes.cli.estimators import is_only_text, parse_kinds
    from tallybayes.cli.files import Training
    from tallybayes.tables.labelled import Labelled
    from tallybayes.workflows import comparison

    source = Training(file, reading, target, parse_kinds(column or []))
    sample, kinds = source.stream.sample, source.kinds
    data = Labelled.of(sample, source.target, None, None)
    models = comparison.suitable_models(data, kinds, is_text=is_only_text(sample, source.target, kinds))
    result = comparison.compare(
        data, models, kinds, lambda items: progress(items, len(items), "Comparing", lambda _: 1)
    )
    if json:
        show_json(result)
        return

    def line(name: str, scores: dict[str, Any]) -> list[str]:
        loss, accuracy = "{log_loss:.3f} ± {log_loss_std:.3f}", "{accuracy:.1%} ± {accuracy_std:.1%}"
        seconds = f"{scores['seconds']:.2f}" if "seconds" in scores else ""
        return [name, loss.format_map(scores), accuracy.format_map(scores), f"{scores['macro_f1']:.3f}", seconds]

    rows = counted(result["rows"], "labelled row") + ("" if source.stream.is_whole else " sampled")
    say(f"{result['folds']} folds of {rows} from {source.file.name}; ± is the standard deviation between folds.")
    lines = [
        *(line(each["model"], each) for each in result["models"]),
        line("majority-class baseline", result["baseline"]),
    ]
    show_table(["model", "log loss", "accuracy", "macro-F1", "seconds"], lines)
    say()
    for name, reason in result["refused"].items():
        say(f"Left out {name}: {reason}")
    say(
        "Bayes error, the least that any classifier could reach: about {lower:.1%} to {upper:.1%} ({best}).".format_map(
            result["bayes_error"]
        )
    )
