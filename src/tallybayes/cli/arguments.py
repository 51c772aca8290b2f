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
Json = Annotated[bool, Parameter(negative=(), help="Print one JSON object.")]
Target = Annotated[str | None, Parameter(help="The column of labels. A saved model remembers its own.")]
Kinds = Annotated[list[str] | None, Parameter(help="NAME=KIND overrides one column's kind. May be repeated.")]
CostsFile = Annotated[
    Path | None, Parameter(help="A CSV file with a row for each true class and a column for each action.")
]
Reading = Annotated[FileOptions, Parameter(name="*", group="Reading the file")]
DETECT = FileOptions()
