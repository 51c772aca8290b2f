"""Scorers as SQL and as ONNX. They need the extra [export]."""

from tallybayes.base.interface import require

require("export")
