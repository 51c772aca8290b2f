"""Complement naive Bayes."""

from dataclasses import replace
from typing import Any

from tallybayes.base.arrays import Array
from tallybayes.estimators.classic.base import CountClassifier
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.likelihoods.summed import Complement
from tallybayes.models.plan import Naive, Plan
from tallybayes.models.settings import Settings, check_flag
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled


class ComplementNB(CountClassifier):
    """Naive Bayes for counts that learns each class from all the others, which suits uneven classes.

    A column's weight for a class is -log P(column | any other class), so a small class is estimated from as many rows
    as a large one [1]_. The scores have no prior unless `class_prior` gives one, and `predict_proba` is their
    softmax, which is not calibrated. X may be dense or sparse, and holds no negative numbers.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        The pseudo-count added to every count, or one for each column. 1 is Laplace smoothing, and 0 is none.
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether `class_log_prior_` is learned or uniform. It is not added to the scores, and only settles a row whose
        best score is infinite, as can happen with `alpha=0`.
    class_prior : array-like of shape (n_classes,), default=None
        A prior whose log is added to the scores, in the order of `classes_`.
    norm : bool, default=False
        Whether to scale each class's weights to sum to 1, as in [1]_.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    feature_count_ : ndarray of shape (n_classes, n_features)
        Each column's weighted total within each class, before smoothing.
    feature_all_ : ndarray of shape (n_features,)
        Each column's weighted total over all classes.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The weights: -log P(column | any other class), scaled if `norm` is true.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability. The scores include it only if `class_prior` is given.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MultinomialNB : For counts.
    TextNB : For raw text, with no vectoriser.

    References
    ----------
    .. [1] Rennie and others (2003). Tackling the poor assumptions of naive Bayes text classifiers. ICML.

    Examples
    --------
    >>> from tallybayes import ComplementNB
    >>> model = ComplementNB().fit([[3, 0, 1], [2, 1, 0], [0, 4, 1]], ["a", "a", "b"])
    >>> model.feature_all_.tolist()
    [5.0, 5.0, 2.0]
    >>> model.predict([[0, 2, 1]]).tolist()
    ['b']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Complement(schema.used),), learns_prior=False)

    def _settings(self, schema: Schema) -> Settings:
        return replace(super()._settings(schema), norm=check_flag("norm", self.norm))

    @fitted_attribute
    def feature_all_(self) -> Array:
        return self.feature_count_.sum(axis=0)
