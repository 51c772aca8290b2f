"""Where labelled rows come from. Every source gives a sample to plan on, and then sums work over its batches."""
