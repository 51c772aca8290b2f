"""Naive Bayes for raw text."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.estimators.base import Updatable
from tallybayes.estimators.tabular import given_kinds
from tallybayes.models.naive import Naive
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_choice, check_flag, check_number, check_prior
from tallybayes.models.text.classic import BernoulliWords, ComplementWords, Idf, MultinomialWords
from tallybayes.models.text.tuning import ALPHA, Tuning, choose_ngrams
from tallybayes.schema.kinds import text_columns
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import compact

_COMPLEMENT_OPTIONS = ("sublinear_tf", "use_idf", "length_norm", "norm")
_MAX_NGRAMS = 8


class TextNB(Updatable):
    """Classify documents in any language, with no vectoriser.

    X is a sequence of strings, or a table whose text columns are read as one document.

    Parameters
    ----------
    model : "auto", "multinomial", "complement" or "bernoulli", default "auto"
        "auto" tunes and calibrates itself on held-out documents. The others are the classic models on the tokens.
    ngrams : int, optional
        Count runs of up to this many words. By default 1, or for "auto" whichever of 1 and 2 suits.
    alpha : float, optional
        Added to every count. By default 1, or for "auto" a tuned blend.
    tokenizer : callable, optional
        From a string to its tokens, in place of the built-in one. `load` will need it too.
    min_count : float, default 1
        Pass over words that occur less often.
    max_features : int, optional
        Use only this many of the commonest words.
    sublinear_tf, use_idf, length_norm, norm : bool, default False
        For "complement": Rennie's log, idf and length transforms, and his weight normalisation.
    columns : dict, optional
        "text" or "ignore" by column, where X is a table. The other columns are inferred.
    fit_prior : bool, default True
    class_prior : array of shape (n_classes,), optional
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional

    Attributes
    ----------
    vocabulary_ : dict from each token seen to its column in `feature_count_`
    feature_count_ : sparse array of shape (n_classes, n_tokens)
    ngrams_ : int

    Examples
    --------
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
    def _has_fixed_plan(self) -> bool:
        return self.model != "auto" and not self.use_idf

    def _is_adjustable(self, parameter: str) -> bool:
        is_tuned_with = parameter == "alpha" and self.model == "auto"
        return super()._is_adjustable(parameter) and not is_tuned_with

    def _schema(self, data: Labelled) -> Schema:
        names, given = data.table.columns, given_kinds(self.columns, data, ["text", "ignore"])
        used = [name for name in names if given.get(name) == "text"]
        used = sorted(used + text_columns(data, [name for name in names if name not in given], at_least_one=not used))
        kinds = {name: "text" if name in used else "ignore" for name in names}
        return Schema(names, compact(used), dict.fromkeys(used, "string"), False, kinds=kinds, takes_documents=True)

    def _settings(self, schema: Schema) -> Settings:
        options = [name for name in _COMPLEMENT_OPTIONS if check_flag(name, getattr(self, name))]
        if options and self.model != "complement":
            raise ValueError(f"{options[0]} is an option of model='complement' only.")
        most = None if self.max_features is None else check_number("max_features", self.max_features, low=1, whole=True)
        return replace(
            super()._settings(schema),
            alpha=None if self.alpha is None else check_number("alpha", self.alpha),
            fit_prior=check_flag("fit_prior", self.fit_prior),
            class_prior=check_prior("class_prior", self.class_prior),
            min_count=check_number("min_count", self.min_count),
            max_features=most,
            norm=bool(self.norm),
        )

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        model = check_choice("model", self.model, ("auto", "multinomial", "complement", "bernoulli"))
        if not (self.tokenizer is None or callable(self.tokenizer)):
            raise ValueError(f"tokenizer must be a function from a string to its tokens, not {self.tokenizer!r}.")
        ngrams = 1 if self.ngrams is None else check_number("ngrams", self.ngrams, low=1, whole=True)
        if ngrams > _MAX_NGRAMS:
            raise ValueError(f"ngrams is {ngrams}, and the limit is {_MAX_NGRAMS}.")
        tokenizer = Tokenizer(schema.used, ngrams, self.tokenizer)
        if model == "auto":
            tokenizer = choose_ngrams(tokenizer, data.planning_sample) if self.ngrams is None else tokenizer
            return Naive((Tuning(tokenizer, data.planning_sample, ALPHA if self.alpha is None else self.alpha).model,))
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
    def ngrams_(self) -> int:
        return self._planned.likelihoods[0].tokenizer.ngrams

    @property
    def vocabulary_(self) -> dict[str, int]:
        words = self._model.weighted.parts[0].whole.vocabulary.words()
        return {word: number for number, word in enumerate(words)}

    @property
    def feature_count_(self) -> Any:
        shard = self._model.weighted.parts[0].whole
        return shard.lines.block(len(shard.vocabulary)).to_scipy().copy()
