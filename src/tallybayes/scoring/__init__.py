"""Terms that add up to class scores, and the posteriors that follow from them."""
