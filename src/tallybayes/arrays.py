"""The type of every numpy array here. Docstrings give shapes."""

from typing import Any, TypeAlias

import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
