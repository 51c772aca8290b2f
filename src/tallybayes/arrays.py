"""The type of every numpy array here. Docstrings give shapes."""

from typing import Any

import numpy.typing as npt

type Array = npt.NDArray[Any]
