"""Plots and the HTML page. They need the extra [plot]."""

from tallybayes.base.interface import require

require("plot")
