"""Bernoulli naive Bayes."""

from typing import Any

from tallybayes.base.arrays import Array
from tallybayes.estimators.classic.base import SummingClassifier
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.likelihoods.summed import Bernoulli
from tallybayes.models.plan import Naive, Plan
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled


class BernoulliNB(SummingClassifier[Bernoulli]):
    """Naive Bayes for yes-or-no columns, where a no is evidence too.

    Each class has its own chance of a yes in each column:

        P(yes in column j | c) = (yeses of j in c + alpha) / (rows of c that observe j + 2 * alpha)

    X may be dense or sparse. A missing value is neither a yes nor a no, and is skipped.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        The pseudo-count added to both the yeses and the noes, or one for each column. 1 is Laplace smoothing, and 0
        is none.
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    binarize : float or None, default=0.0
        Numbers above this threshold, which may not be negative, mean yes. With None, X must lie between 0 and 1, and
        a fraction counts as that much of a yes.
    fit_prior : bool, default=True
        Whether the prior is each class's share of the training rows. If false, it is uniform.
    class_prior : array-like of shape (n_classes,), default=None
        A fixed prior, in the order of `classes_`. It overrides `fit_prior`.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted number of yeses in each class and column.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The smoothed log P(yes | class).
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MultinomialNB : For counts.
    CategoricalNB : For categories.

    References
    ----------
    .. [1] "Naive Bayes" in docs/models.md, which gives the formula of each likelihood.

    Examples
    --------
    >>> from tallybayes import BernoulliNB
    >>> model = BernoulliNB().fit([[1, 0], [1, 1], [0, 1], [0, 0]], ["spam", "spam", "ham", "ham"])
    >>> model.predict([[1, 0]]).tolist()
    ['spam']
    >>> model.predict_proba([[1, 0]]).round(2).tolist()
    [[0.25, 0.75]]
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        threshold = None if self.binarize is None else check_number("binarize", self.binarize)
        return Naive((Bernoulli(schema.used, threshold),))

    @fitted_attribute
    def feature_log_prob_(self) -> Array:
        return self._in_given_order(self._likelihood.weights(self._tally, self.class_count_, self._model.settings)[0])
