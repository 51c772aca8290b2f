"""Fast naive Bayes classifiers for raw tables and text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallybayes.base.interface import is_installed

if TYPE_CHECKING:
    from tallybayes.estimators.auto import AutoNB as AutoNB
    from tallybayes.estimators.boosted import BoostedNB as BoostedNB
    from tallybayes.estimators.classic.bernoulli import BernoulliNB as BernoulliNB
    from tallybayes.estimators.classic.categorical import CategoricalNB as CategoricalNB
    from tallybayes.estimators.classic.complement import ComplementNB as ComplementNB
    from tallybayes.estimators.classic.gaussian import GaussianNB as GaussianNB
    from tallybayes.estimators.classic.multinomial import MultinomialNB as MultinomialNB
    from tallybayes.estimators.dependence.aode import AODE as AODE
    from tallybayes.estimators.dependence.correlated import CorrelatedNB as CorrelatedNB
    from tallybayes.estimators.dependence.grouped import GroupedNB as GroupedNB
    from tallybayes.estimators.dependence.kdb import KDB as KDB
    from tallybayes.estimators.dependence.spode import SPODE as SPODE
    from tallybayes.estimators.dependence.tan import TAN as TAN
    from tallybayes.estimators.loading import load as load
    from tallybayes.estimators.mixed import MixedNB as MixedNB
    from tallybayes.estimators.scorecard import ScorecardNB as ScorecardNB
    from tallybayes.estimators.text import TextNB as TextNB
    from tallybayes.export.onnx import to_onnx as to_onnx
    from tallybayes.export.sql import to_sql as to_sql
    from tallybayes.persistence.codec import ModelFileError as ModelFileError
    from tallybayes.report.column_plots import plot_distribution as plot_distribution
    from tallybayes.report.column_plots import plot_rates as plot_rates
    from tallybayes.report.evidence_plots import plot_explanation as plot_explanation
    from tallybayes.report.evidence_plots import plot_importances as plot_importances
    from tallybayes.report.evidence_plots import plot_structure as plot_structure
    from tallybayes.report.performance_plots import plot_confusion as plot_confusion
    from tallybayes.report.performance_plots import plot_gains as plot_gains
    from tallybayes.report.performance_plots import plot_precision_recall as plot_precision_recall
    from tallybayes.report.performance_plots import plot_reliability as plot_reliability
    from tallybayes.workflows.bayes_error import bayes_error as bayes_error
    from tallybayes.workflows.comparison import compare as compare
    from tallybayes.workflows.evaluation import evaluate as evaluate
    from tallybayes.workflows.evaluation import write_report as write_report
    from tallybayes.workflows.explaining import explain_row as explain_row
    from tallybayes.workflows.explaining import to_shap as to_shap
    from tallybayes.workflows.exporting import export_model as export_model
    from tallybayes.workflows.inspecting import inspect_model as inspect_model
    from tallybayes.workflows.inspecting import scorecard as scorecard
    from tallybayes.workflows.monitoring import drift as drift
    from tallybayes.workflows.prediction import predict as predict
    from tallybayes.workflows.reading import read_costs as read_costs
    from tallybayes.workflows.reading import read_table as read_table
    from tallybayes.workflows.training import train as train
    from tallybayes.workflows.updating import merge_models as merge_models
    from tallybayes.workflows.updating import update_model as update_model

__version__ = "0.2.0"

# Each name is imported on first use: scikit-learn alone takes a second.
_CLASSIC = ["GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"]
_DEPENDENCE = ["SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]
_PACKAGES = dict.fromkeys(_CLASSIC, "estimators.classic") | dict.fromkeys(_DEPENDENCE, "estimators.dependence")
# An estimator's module is named after it: GaussianNB is in estimators/classic/gaussian.py.
ESTIMATORS = {
    name: f"{_PACKAGES.get(name, 'estimators')}.{name.removesuffix('NB').lower()}"
    for name in [*_CLASSIC, "MixedNB", *_DEPENDENCE, "BoostedNB", "ScorecardNB", "TextNB", "AutoNB"]
}
_WORKFLOWS = {
    "reading": ["read_table", "read_costs"],
    "training": ["train"],
    "prediction": ["predict"],
    "evaluation": ["evaluate", "write_report"],
    "comparison": ["compare"],
    "explaining": ["explain_row", "to_shap"],
    "inspecting": ["inspect_model", "scorecard"],
    "monitoring": ["drift"],
    "updating": ["update_model", "merge_models"],
    "exporting": ["export_model"],
    "bayes_error": ["bayes_error"],
}
_MODULES = ESTIMATORS | {"load": "estimators.loading", "ModelFileError": "persistence.codec"}
_MODULES |= {name: f"workflows.{module}" for module, names in _WORKFLOWS.items() for name in names}
_PLOTS = {
    "performance": ["confusion", "gains", "precision_recall", "reliability"],
    "column": ["distribution", "rates"],
    "evidence": ["explanation", "importances", "structure"],
}
_OPTIONAL = {"to_sql": "export.sql", "to_onnx": "export.onnx"}
_OPTIONAL |= {f"plot_{name}": f"report.{module}_plots" for module, names in _PLOTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import a public name on its first use."""
    if (module := _MODULES.get(name) or _OPTIONAL.get(name)) is None:
        raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"tallybayes.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    """List everything public, except the functions of an extra that is not installed."""
    optional = [name for name, module in _OPTIONAL.items() if is_installed("export" if "export" in module else "plot")]
    return [*__all__, *optional, "ESTIMATORS", "__version__"]
