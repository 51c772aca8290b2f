"""Plots and the HTML page. They need the extra [plot]."""

from tallybayes.extras import require

require("plot")
