"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallybayes.options import FileOptions

File = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="CSV, TSV, Parquet, JSON Lines, xlsx or ARFF file, a folder with a subfolder for each class, or -.",
    ),
]
ModelFile = Annotated[Path, Parameter(help="A saved model.")]
Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Flag = Annotated[bool, Parameter(negative=())]
Reading = Annotated[FileOptions, Parameter(name="*", group="Reading the file")]
DETECT = FileOptions()
