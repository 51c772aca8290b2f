"""Naive Bayes for raw text."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, cast

from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.estimators.tabular import given_kinds
from tallybayes.estimators.updatable import Updatable
from tallybayes.learning.replanning import OUTGROWN
from tallybayes.models.batches import tuning_rows
from tallybayes.models.plan import Naive
from tallybayes.models.settings import Settings, check_choice, check_flag, check_number
from tallybayes.models.text.classic import BernoulliWords, ComplementWords, Idf, MultinomialWords
from tallybayes.models.text.semi_supervised import learn_unlabelled, unlabelled_sample
from tallybayes.models.text.tokens import choose_char_ngrams, choose_word_ngrams
from tallybayes.models.text.tuning import ALPHA, Tuning
from tallybayes.schema.kinds import document_kinds, reasons_of
from tallybayes.schema.schema import Schema
from tallybayes.sources.opening import open_rows
from tallybayes.sources.source import Purpose
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact
from tallybayes.tables.tuning_sample import SampleLimits

_COMPLEMENT_OPTIONS = ("sublinear_tf", "use_idf", "length_norm", "norm")
_MAX_NGRAMS = 8
_LIMITS = SampleLimits(rows=2**16, scores=2**23)


class TextNB(Updatable):
    """Naive Bayes for raw text in any language, with no vectoriser.

    X is a sequence of strings, or a table whose text columns are read as one document. Text is normalised and
    case-folded, and split into words and symbols; scripts without spaces give each character and each pair of
    neighbours.

    The default model blends multinomial and complement weights [1]_ with those of a linear SVM on tokens that are
    scaled by their log-ratios, after NBSVM [2]_. The blend is fitted to held-out documents, which calibrates it.

    Parameters
    ----------
    model : {"auto", "multinomial", "complement", "bernoulli"}, default="auto"
        "auto" is the tuned blend. The others are the classic models on the tokens.
    ngrams : int, default=None
        Count runs of up to this many words, from 1 to 8. None means 1 for the classic models, and 2 for "auto" unless
        documents are both long and many.
    char_ngrams : (int, int) or False, default=None
        Also count the pieces of each word with this many characters, from the shortest to the longest, at most 8. The
        start and the end of a word each count as a character. None means none for the classic models, and for "auto"
        (1, 4) where documents are short or few, or full of rare words.
    alpha : float, default=None
        The pseudo-count added to every count. None means 1 for the classic models, and 0.25 for "auto".
    tokenizer : callable, default=None
        A function from a string to its list of tokens, in place of the built-in normalising and splitting. A model
        file holds no code, so `load` will need it too.
    min_count : float, default=1
        Score only the tokens that occurred at least this often in training. The others are still counted, so later
        batches can bring them in.
    max_features : int, default=None
        Score only this many of the commonest tokens. With None, there is no limit.
    sublinear_tf : bool, default=False
        For `model="complement"` only: whether to turn each training count f into log(1 + f).
    use_idf : bool, default=False
        For `model="complement"` only: whether to multiply training counts by log(documents / documents with the
        token). The plan holds these factors, and later tokens take the largest.
    length_norm : bool, default=False
        For `model="complement"` only: whether to scale each training document to Euclidean length 1.
    norm : bool, default=False
        For `model="complement"` only: whether to scale each class's weights to sum to 1.
    columns : dict, default=None
        "text" or "ignore" by column, where X is a table. The other columns are read if they look like free text.
    fit_prior : bool, default=True
        Whether the prior is each class's share of the training rows. If false, it is uniform. "complement" adds no
        prior to its scores unless `class_prior` gives one.
    class_prior : array-like of shape (n_classes,), default=None
        A fixed prior, in the order of `classes_`. It overrides `fit_prior`.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    vocabulary_ : dict from str to int
        Each token seen, and its column in `feature_count_`. A piece has a hyphen where its word goes on, as in "un-".
        It includes those that `min_count` and `max_features` leave out of the scores.
    feature_count_ : sparse array of shape (n_classes, n_tokens)
        Weighted counts in each class: of occurrences for "multinomial", of transformed occurrences for "complement",
        and of documents that hold the token for "bernoulli" and "auto".
    ngrams_ : int
        The longest run of words that is counted.
    char_ngrams_ : (int, int) or False
        The shortest and the longest piece that is counted.
    n_unlabelled_ : int
        How many unlabelled documents it has learned from. It is 0 if held-out rows gave no sign that they could help.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    columns_ : dict
        "text" for each column that is read, and "ignore" for the others.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MultinomialNB : For counts.
    AutoNB : Finds interactions and weights by itself.

    References
    ----------
    .. [1] Rennie and others (2003). Tackling the poor assumptions of naive Bayes text classifiers. ICML.
    .. [2] Wang and Manning (2012). Baselines and bigrams: simple, good sentiment and topic classification. ACL.

    Examples
    --------
    >>> from tallybayes import TextNB
    >>> model = TextNB().fit(["win money now", "lunch at noon?", "免费中奖"], ["spam", "ham", "spam"])
    >>> model.predict(["Lunch?", "中奖了"]).tolist()
    ['ham', 'spam']
    """

    _takes_documents = True

    def __init__(
        self,
        model: str = "auto",
        *,
        ngrams: int | None = None,
        char_ngrams: tuple[int, int] | Literal[False] | None = None,
        alpha: float | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        min_count: float = 1,
        max_features: int | None = None,
        sublinear_tf: bool = False,
        use_idf: bool = False,
        length_norm: bool = False,
        norm: bool = False,
        columns: Any = None,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.ngrams = ngrams
        self.char_ngrams = char_ngrams
        self.alpha = alpha
        self.tokenizer = tokenizer
        self.min_count = min_count
        self.max_features = max_features
        self.sublinear_tf = sublinear_tf
        self.use_idf = use_idf
        self.length_norm = length_norm
        self.norm = norm
        self.columns = columns
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @property
    def _has_fixed_plan(self) -> bool:  # type: ignore[override]
        return self.model != "auto" and not self.use_idf

    def _is_adjustable(self, parameter: str) -> bool:
        is_tuned_with = parameter == "alpha" and self.model == "auto"  # the blend was fitted under this alpha
        return super()._is_adjustable(parameter) and not is_tuned_with

    def _schema(self, data: Labelled) -> Schema:
        names, given = data.table.columns, given_kinds(self.columns, data, ["text", "ignore"])
        others = [name for name in names if name not in given]
        found = document_kinds(data, others, at_least_one="text" not in given.values())
        kinds = {name: str(given.get(name) or found[name]) for name in names}
        used = sorted(name for name in names if kinds[name] == "text")
        types: dict[Name, ColumnType] = dict.fromkeys(used, "string")
        return Schema(names, compact(used), types, False, kinds=kinds, takes_documents=True, reasons=reasons_of(found))

    def _sample_limits(self, n_columns: int) -> SampleLimits | None:
        return _LIMITS if self.model == "auto" else None

    def _settings(self, schema: Schema) -> Settings:
        options = [name for name in _COMPLEMENT_OPTIONS if check_flag(name, getattr(self, name))]
        if options and self.model != "complement":
            raise ValueError(f"{options[0]} is an option of model='complement' only.")
        most = None if self.max_features is None else check_number("max_features", self.max_features, low=1, whole=True)
        settings = super()._settings(schema).with_prior(self.fit_prior, self.class_prior)
        alpha = None if self.alpha is None else check_number("alpha", self.alpha)
        min_count = check_number("min_count", self.min_count)
        return replace(settings, alpha=alpha, min_count=min_count, max_features=most, norm=bool(self.norm))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Learn from scratch.

        Parameters
        ----------
        X : sequence of str, or table of shape (n_rows, n_features)
            The documents. A polars LazyFrame is streamed, and Dask rows stay on their workers.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of their column in X.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            Each row's weight, or the name of their column in X. Weight 0 drops a row, and weight 2 repeats it.
        unlabelled : sequence of str, or table, default=None
            Documents without labels, like those that the model will meet. Expectation-maximisation [3]_ learns from a
            sample of them which other words go with each class, and how common the classes are.

        Returns
        -------
        self : estimator
            The fitted model. If the call fails, the model stays as it was.

        References
        ----------
        .. [3] Nigam and others (2000). Text classification from labeled and unlabeled documents using EM.
        """
        if unlabelled is None:
            return super().fit(X, y, sample_weight)
        if isinstance(unlabelled, str):
            raise ValueError("unlabelled must be many documents. For a file, use tallybayes.read_table(path).")
        source = self._open_source(X, y, sample_weight)
        fitted = self._plan_and_tally(source)
        schema = fitted.schema
        labelled = source.sample().with_view(schema.align).with_n_jobs(self.n_jobs)
        labelled = tuning_rows(source, labelled, schema, _LIMITS, ())[0].divide_weights(schema.weight_unit)
        table = open_rows(unlabelled, purpose := Purpose(fitted, learns=True)).tables(purpose).sample().table
        documents = unlabelled_sample(table, schema, len(labelled.classes), self.n_jobs)
        plan_on = partial(self._plan, schema=schema)
        found = learn_unlabelled(fitted, plan_on, labelled, documents, self._make_tokenizer(documents, schema))
        self._check_and_store(replace(fitted, plan=found), source)
        if self._model.plan_rows and self.n_unlabelled_:
            # The next plan will lack the unlabelled documents, so put it off until there are many more labels.
            n_rows = max(4 * self._model.plan_rows, self.n_unlabelled_ // 4)
            self._fitted = self._model.mark_provisional(n_rows, OUTGROWN)
        return self

    def _make_tokenizer(self, data: Labelled, schema: Schema) -> Tokenizer:
        """Check the options for tokens and return a tokenizer. The default model chooses unset ones from the rows."""
        if not (self.tokenizer is None or callable(self.tokenizer)):
            raise ValueError(f"tokenizer must be a function from a string to its tokens, not {self.tokenizer!r}.")
        ngrams = 1 if self.ngrams is None else check_number("ngrams", self.ngrams, low=1, whole=True)
        if ngrams > _MAX_NGRAMS:
            raise ValueError(f"ngrams is {ngrams}, and the limit is {_MAX_NGRAMS}.")
        tokenizer = Tokenizer(schema.used, ngrams, self.tokenizer, _check_char_ngrams(self.char_ngrams))
        if self.model == "auto":
            tokenizer = choose_word_ngrams(tokenizer, data) if self.ngrams is None else tokenizer
            tokenizer = choose_char_ngrams(tokenizer, data) if self.char_ngrams is None else tokenizer
        return tokenizer

    def _plan(self, data: Labelled, schema: Schema) -> Naive:
        model = check_choice("model", self.model, ("auto", "multinomial", "complement", "bernoulli"))
        tokenizer = self._make_tokenizer(data, schema)
        if model == "auto":
            return Naive((Tuning(tokenizer, data, ALPHA if self.alpha is None else self.alpha).model,))
        if model == "complement":
            idf = Idf.of(tokenizer, data) if self.use_idf else None
            words = ComplementWords(tokenizer, bool(self.sublinear_tf), idf, bool(self.length_norm))
            return Naive((words,), learns_prior=False)
        return Naive((BernoulliWords(tokenizer) if model == "bernoulli" else MultinomialWords(tokenizer),))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.input_tags.sparse = True, False, False
        return tags

    @property
    def _fitted_tokenizer(self) -> Tokenizer:
        return cast(MultinomialWords, self._model.plan.list_likelihoods()[0]).tokenizer

    @fitted_attribute
    def ngrams_(self) -> int:
        return self._fitted_tokenizer.ngrams

    @fitted_attribute
    def char_ngrams_(self) -> tuple[int, int] | Literal[False]:
        return self._fitted_tokenizer.char_ngrams or False

    @fitted_attribute
    def n_unlabelled_(self) -> int:
        return self._model.plan.n_unlabelled

    @fitted_attribute
    def vocabulary_(self) -> dict[str, int]:
        words = self._model.weighted_tallies.parts[0].whole.vocabulary.words()
        return {word: number for number, word in enumerate(words)}

    @fitted_attribute
    def feature_count_(self) -> Any:
        shard = self._model.weighted_tallies.parts[0].whole
        return shard.lines.block(len(shard.vocabulary)).to_scipy().copy()


def _check_char_ngrams(lengths: Any) -> tuple[int, int] | None:
    """Check `char_ngrams`, and return the shortest and the longest length, or None for no pieces."""
    if lengths is None or lengths is False:
        return None
    is_pair = isinstance(lengths, tuple | list) and len(lengths) == 2
    if not (is_pair and all(length in range(1, _MAX_NGRAMS + 1) for length in lengths) and lengths[0] <= lengths[1]):
        raise ValueError(
            f"char_ngrams must be False, or the shortest and the longest length from 1 to {_MAX_NGRAMS}, "
            f"such as (2, 5), not {lengths!r}."
        )
    return int(lengths[0]), int(lengths[1])
