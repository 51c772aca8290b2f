"""A fitted model over its life: adding rows, taking them back, letting them fade, and planning again."""
