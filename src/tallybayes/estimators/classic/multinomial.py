"""Multinomial naive Bayes."""

from tallybayes.estimators.classic.base import CountClassifier
from tallybayes.models.likelihoods.summed import Multinomial
from tallybayes.models.plan import Naive, Plan
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled


class MultinomialNB(CountClassifier):
    """Naive Bayes for counts, such as those of words.

    Each class is a distribution over the columns, and a row is a number of draws from it:

        P(column j | c) = (total of j in c + alpha) / (total of c + alpha * n_features)

    X may be dense or sparse, and may hold fractions but no negative numbers. Missing values are skipped.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        The pseudo-count added to every count, or one for each column. 1 is Laplace smoothing, and 0 is none.
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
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
        Each column's weighted total within each class, before smoothing.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The smoothed log P(column | class).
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
    ComplementNB : For counts, where classes are uneven.
    BernoulliNB : For yes-or-no columns.
    TextNB : For raw text, with no vectoriser.

    References
    ----------
    .. [1] "Naive Bayes" in docs/models.md, which gives the formula of each likelihood.
    .. [2] Rennie and others (2003). Tackling the poor assumptions of naive Bayes text classifiers. ICML.

    Examples
    --------
    >>> from tallybayes import MultinomialNB
    >>> model = MultinomialNB().fit([[3, 0], [0, 2]], ["a", "b"])
    >>> model.predict([[1, 4]]).tolist()
    ['b']
    >>> model.predict_proba([[1, 0]]).round(2).tolist()
    [[0.76, 0.24]]
    """

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Multinomial(schema.used),))
