"""Every tuned number of AutoNB's learning.

They are empirical, not derived: `python -m benchmarks auto hard` judges a change. Each comment says what its number
trades off. None of them acts on a stored model.
"""

from typing import NamedTuple


class Penalty(NamedTuple):
    """An elastic net on a weight w: `l1` standard errors for each unit of w, plus l2 (w - centre)² / 2."""

    l1: float
    l2: float
    centre: float = 0.0


class Hyperparameters(NamedTuple):
    # Encodings of a column
    fine_bins: int = 32  # more follow a sharp threshold better, with fewer rows in each
    coarse_bins: tuple[int, ...] = (2, 4, 7, 12)  # quantiles for interactions, whose cells multiply
    max_interacting_cuts: int = 60  # finer bins would spread an interaction's rows too thinly
    bandwidth: float = 3.0  # in bins, at `fine_bins`; wider is steadier and blunter
    min_bandwidth: float = 0.75  # narrower would only repeat the unsmoothed term
    ordinal_bandwidth: float = 1.5  # in levels, for numbers with few values
    min_ordinal_levels: int = 4  # with fewer, order adds little to the levels
    pooled_levels: int = 16  # what a column of over twice as many levels is cut to, to fit in interactions
    min_missing_rows: int = 3  # fewer missing cells are too few for a level of their own

    # Other readings of a column whose kind was guessed
    trial_penalty: float = 2.0  # in standard errors, which such a term must earn beyond the others
    min_rows_per_code: int = 4  # numbers that repeat less are hardly identifiers
    max_name_length: int = 100  # longer texts, on average, are no categories
    rare_level_rows: int = 3  # a category with so few rows may say more by its words
    min_rare_share: float = 0.03  # of the rows, in such categories

    # Projections. More follow slanted boundaries better, and spread the search thinner.
    n_components: int = 6
    n_discriminants: int = 6
    n_differences: int = 12
    min_correlation: float = 0.5  # of two columns, for their difference to be news
    projected_bins: tuple[int, ...] = (3, 6, 12)
    projected_rows: int = 2**14  # enough to place their cuts
    clipped_share: float = 0.005  # at each end of a column
    discriminant_ridge: float = 0.01
    min_rows_per_loading: int = 4  # of a discriminant
    ample_rows_per_loading: int = 500  # with so many, it hardly flatters the rows that it was fitted to
    min_loading: float = 0.02  # a column with less is left out, which shortens the sum

    # Shrinkage: the pseudo-count that pulls a cell towards its parent. More is steadier, and slower to learn.
    shrinkage: float = 12.0  # for two even classes
    imbalance_power: float = 0.3  # one row of a rare class moves a cell's odds far, so uneven classes get more
    single_shrinkage: float = 0.5  # times as much for one column, whose cells are fuller
    many_levels: int = 12  # past this many codes, a column gets a second term for its thin cells
    many_levels_shrinkage: float = 5.0  # times as much for that term
    noisy_share: float = 0.5  # with less of the prior's error unexplained, interactions get less
    shrinkage_power: float = 0.5  # by this power of the ratio
    min_shrinkage_share: float = 0.1

    # Penalties. Larger ones resist noise, and lose weak signal.
    single_penalty: Penalty = Penalty(0.25, 6.0)
    interaction_penalty: Penalty = Penalty(0.15, 45.0)  # many small weights average out their noise
    naive_penalty: Penalty = Penalty(0.0, 10.0, 0.8)  # a whole model is trusted until the rows say otherwise
    gaussian_penalty: Penalty = Penalty(0.3, 1.0)  # its scores are large, so a little L2 would not hold it anyway
    offset_penalty: Penalty = Penalty(0.0, 1.0)  # a standard normal prior, which only a rare class feels
    fixed_offset_penalty: Penalty = Penalty(0.0, 1e9)  # on groups or later rows, offsets would learn their quirks
    # With u the share of the prior's error that is unexplained, penalties are stiff on noisy tables, loose on clean.
    l1_growth: float = 8.0  # L1 is multiplied by 1 + this * u²
    l2_floor: float = 0.5  # L2 is multiplied by this + u / (`l2_pole` - u)
    l2_pole: float = 1.02  # so by about 50 on pure noise
    # The best of hundreds of useless chains score two or three standard errors, and must pay that back.
    chance_penalty: float = 1.5  # in standard errors, for the weakest
    chance_statistic: float = 4.0  # a chain with this score statistic pays half of that
    chance_power: float = 4.0  # how sharply that falls for larger statistics
    column_penalty: float = 0.25  # in standard errors, which a single column's term pays
    projection_penalty: float = 0.8  # more, since projections repeat what the columns say
    optimism: float = 1.1  # in nats for each weight: a stage of the search that gains less is undone
    noisy_optimism: float = 1.0  # more, times the unexplained share
    optimism_if_independent: float = 3.5  # where naive Bayes's own assumption seems to hold
    rows_for_independence: int = 4000  # more would show dependence that is too weak to matter
    free_columns: int = 64  # past this many to choose from, each term pays log(columns / this) more

    # What a table must save to stay, in nats over all rows, times the unexplained share. More gives smaller models.
    term_cost: float = 0.05
    cell_cost: float = 2e-3
    model_entries: int = 2**22  # cells times classes of all interactions

    # The sample. More rows find rarer interactions, in more time and memory.
    sample_rows: int = 2**18
    sample_cells: int = 2**22  # rows times columns
    sample_scores: int = 2**22  # rows times classes
    max_group_rows: int = 25  # in a design effect, which a few large groups would make mute every column
    judged_rows: int = 16_000  # with groups or times: more are not worth counting another fold's tables

    # The search. More of each finds more interactions, in more time.
    max_order: int = 6
    n_rounds: int = 8
    stream_rounds: int = 1  # under decay, where plans are made again and again
    stream_periods: int = 40  # into which the rows of a stream are cut, to be held out together
    min_gain: float = 0.01  # the share of the loss that two rounds must save for the search to go on
    ample_gain: float = 100.0  # in nats, which is enough however many rows there are
    terms_per_round: int = 40
    terms_per_parent: int = 3  # in a round, so that one strong parent does not fill it
    tries_per_round: int = 600
    tries_per_parent: int = 20
    first_tries_per_round: int = 1500
    first_tries_per_parent: int = 64  # enough to meet a pair whose columns say nothing alone
    max_searched_columns: int = 80
    min_statistic: float = 1.0  # a weaker chain would rarely earn a weight
    max_screened_entries: int = 2**21  # a parent's cells times a feature's codes times classes: cache misses
    entries_per_error: float = 4e4  # a table of this many loses a standard error of its statistic, by the square root
    search_entries: int = 2**25  # cells times classes of all candidates: memory
    max_table_size: int = 2**36  # with empty cells, which leaves room in a key for later categories
    min_rows_per_parent_cell: int = 4  # emptier cells are not worth splitting
    # Parents are tried in order of their evidence. These trade that against exploring.
    base_priority: float = 0.02  # so that a parent without evidence gets its turn
    single_priority_divisor: float = 3.0  # a column's evidence is shared among its several encodings
    sibling_discount: float = 4.0  # for each encoding of the same column that goes first
    min_priority_jitter: float = 0.5  # each priority is multiplied by a random number from this to 1
    # Score statistics come from a draw of errors. More draws are more exact, and slower.
    min_screening_draws: int = 1000
    screening_draws_per_error: int = 2
    max_screening_draws: int = 8000

    # Newton's method. These trade exact weights against time.
    hessian_draws: int = 2000
    hessian_damping: float = 1.001  # on the diagonal, since terms may repeat each other
    multiclass_boost: float = 3.0  # with over two classes, p(true) counts as (1 + this * p) / (1 + this)
    first_newton_steps: int = 4  # from zero weights, which are far from the optimum
    newton_steps: int = 2
    rough_newton_steps: int = 1  # enough to show which errors are left, while more terms are to come
    n_naive_fits: int = 2  # of the naive sum alone
    n_single_fits: int = 2  # each with a fresh Hessian, where there is no search
    revival_period: int = 3  # every so many rounds, single terms at weight 0 get another chance
    max_halvings: int = 12  # of a step that raises the loss
    newton_tolerance: float = 0.1  # in nats over all rows
    max_sweeps: int = 200  # of coordinate descent
    sweep_tolerance: float = 1e-3

    # Later rows
    curvature_per_row: float = 0.3  # of the log loss in the weight of a whole model; more trusts earlier terms longer
    conflict_nats: float = 100.0  # that earlier rows must stand to lose by a column, for it to be held back
    conflict_nats_per_row: float = 0.1  # and by how much each; less guards them sooner, at a cost to the new rows
    gate_leak: float = 0.1  # the most that the values of the new rows may cover of the earlier ones, in a gate
    late_lift: float = 0.33  # more finds more rows of a late class, and takes more from the others

    # Few rows
    min_rows: int = 12  # with fewer, leave-one-out scores are too noisy to choose weights
    naive_tempering: float = 0.75  # each of d columns then counts d ** -this; 0 is naive Bayes, and 1 their mean
    naive_shrinkage: float = 1.5  # of its tables then; more lets the prior outvote a class that one column separates
    rows_to_trust_no_term: int = 30  # past these, naive Bayes in place of an empty plan counts for ever less
    min_gaussian_rows: int = 500  # with fewer, a variance can be near 0 by chance without a held-out row showing it
    gaussian_shrinkage: float = 3.0  # so it is shrunk towards that of all classes, by this pseudo-count


HYPER = Hyperparameters()
