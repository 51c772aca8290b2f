"""The largest inputs accepted. Past these, the answer is a quick refusal. See docs/files.md."""

MAX_CLASSES = 10_000
MAX_FILE_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 2**27
MAX_HTML_TAGS = 2**15
MAX_TABLE_BYTES = 2**30
MAX_UNPACKED_BYTES = 4 * 2**30


def check_class_count(n_classes: int) -> None:
    """Refuse more than `MAX_CLASSES` classes."""
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"There are {n_classes:,} different labels, and the limit is {MAX_CLASSES:,}. Check the target."
        )
