"""Say how to install an optional part that is missing."""

from importlib.util import find_spec

_MODULES = {"plot": ("matplotlib", "jinja2"), "export": ("onnx", "sqlglot"), "dask": ("dask", "distributed")}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise ImportError(f"This needs {module}. Install it with: pip install 'tallybayes[{extra}]'")
