"""AutoNB: a weighted sum of count-table terms, chosen and weighted on leave-one-out scores."""
