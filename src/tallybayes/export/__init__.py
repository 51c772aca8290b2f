"""Scorers as SQL and as ONNX. They need the extra [export]."""

from tallybayes.extras import require

require("export")
