"""Public docstrings match the signatures and attributes that they describe."""

import ast
import inspect
from typing import Any

import pytest
from docstring_parser import DocstringStyle, parse

import tallybayes as tb
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.predictor import Predictor
from tallybayes.estimators.updatable import Updatable
from tests.support.cases import CASES
from tests.support.paths import ROOT

estimators = pytest.mark.parametrize("name", tb.ESTIMATORS)


def entries(documented, section):
    """The entries of a numpydoc section: "param" or "attribute"."""
    docstring = parse(inspect.getdoc(documented) or "", DocstringStyle.NUMPYDOC)
    return [entry for entry in docstring.params if entry.args[0] == section]


def check_parameters(function):
    """A class, method or function lists its parameters in order, each with a type, a description and its default."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    documented = entries(function, "param")
    assert [entry.arg_name.lstrip("*") for entry in documented] == [parameter.name for parameter in parameters]
    for entry, parameter in zip(documented, parameters, strict=True):
        assert entry.type_name, f"{parameter.name} has no type"
        assert entry.description, f"{parameter.name} has no description"
        default = parameter.empty if entry.default is None else ast.literal_eval(entry.default)
        assert default == parameter.default, f"{parameter.name} has another default"


@estimators
def test_parameters_match_the_signature(name):
    check_parameters(getattr(tb, name))


@estimators
def test_attributes_match_a_fitted_model(name):
    case = next(case for case in CASES if case.estimator == name)
    model = case.model().fit(*case.data())
    public = [attribute for attribute in dir(model) if attribute.endswith("_") and not attribute.startswith("_")]
    documented = entries(type(model), "attribute")
    assert sorted(entry.arg_name for entry in documented) == [
        attribute for attribute in public if hasattr(model, attribute)
    ]
    assert all(entry.type_name and entry.description for entry in documented)


@estimators
def test_references_and_examples_exist(name):
    docstring = parse(getattr(tb, name).__doc__, DocstringStyle.NUMPYDOC)
    assert any(section.args == ["references"] and section.description for section in docstring.meta)
    assert any(f"{name}(" in (example.snippet or "") for example in docstring.examples)


FUNCTIONS = [name for name in dir(tb) if name.islower() and not name.startswith("_")]
METHODS = [
    method
    for cls in (Predictor, Classifier, Updatable)
    for name, method in vars(cls).items()
    if inspect.isfunction(method) and name[0] != "_"
]


@pytest.mark.parametrize(
    "function",
    [*(getattr(tb, name) for name in FUNCTIONS), *METHODS],
    ids=lambda function: "Predictor.predict" if function is Predictor.predict else function.__name__,
)
def test_functions_and_methods_match_their_signatures(function):
    check_parameters(function)
    returns = inspect.signature(function).return_annotation
    assert returns not in (inspect.Signature.empty, Any)
    assert (parse(inspect.getdoc(function), DocstringStyle.NUMPYDOC).returns is None) == (returns is None)


def test_dir_and_the_reference_list_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert {"to_sql", "plot_structure", "evaluate", "load"} < set(FUNCTIONS)
    assert [name for name in [*FUNCTIONS, *tb.ESTIMATORS] if f"`{name}" not in reference] == []


@estimators
def test_every_public_method_has_a_signature_that_editors_can_read(name):
    methods = dict(inspect.getmembers(getattr(tb, name), inspect.isfunction))
    assert all("self" in inspect.signature(method).parameters for key, method in methods.items() if key[0] != "_")
