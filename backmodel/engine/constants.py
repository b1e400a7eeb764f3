"""Every number that shapes a score.

`python -m benchmarks.constants` derives both tables of weights and `min_fit` on validation
rows. With `--search`, it measures what other values of the rest would give.
"""

from collections.abc import Mapping
from typing import NamedTuple

Table = Mapping[str, tuple[float, ...]]


# A column's weight in each of `combining.Sizes.contexts`
WEIGHTS: Table = {
    "prototype": (0.35, 0.27, 0.43, 0.08, 0.13, 0),
    "nearest": (0.27, -0.93, -0.01, 0.23, -1.15, 0),
    "attention": (0.21, 2.7, -2.29, 0.2, -1.86, 0),
    "ridge": (3.78, -1.09, 0.01, 3.85, 2.76, 0),
    "votes": (0.33, -0.27, 0.04, -1.34, 2.26, 0),
    "likelihood": (0.07, -0.06, 0.06, -0.03, -0.03, 0),
    "votes_alone": (2.31, -0.93, 1.91, -0.52, 0.11, 0),
    "lookalike": (8, 0, 0, 0, 0, 0),
    "frequency": (-0.11, 4.21, -0.78, -6.65, -1.66, 0),
    "bias": (0.0, 0.0, 0.0, 1.29, 1.89, 0),
}
# With unlabelled texts, in each of `Sizes.of_unlabelled`: the change in scale of the weights
# above, and the weights of three more columns
UNLABELLED_WEIGHTS: Table = {
    "the rest": (0, 0),
    "guessed": (2, 0),
    "guessed_evenly": (0, 2),
    "guessed_nearby": (1, 0),
}
# A column's weight in any class, and its further weight in one with many examples
FIT: Table = {
    "relatedness": (1, 0),
    "nearest": (0.5, 0),
    "ridge": (0, 5),
    "overlap": (0, 3),
    "bias": (0, -3.5),
}


# How far a task's examples are expected to move a column's weight, where that is not 0.4
SPREADS = {"nearest": 1, "attention": 1, "votes": 2, "likelihood": 1, "frequency": 1, "bias": 0.01}


class Constants(NamedTuple):
    # The kinds of evidence
    neighbours: int = 16
    fade: float = 0.02  # over this much cosine, the farthest neighbours fade out
    prototype_supports: int = 32
    inner_share: float = 0.6  # of the variance that ridge regression sees
    ridge_penalty: float = 0.7
    local_penalty: float = 0.1
    word_worth: float = 2.0  # of a word or a pair of words, against a run of characters
    opening_worth: float = 3.0  # of an n-gram in a text's opening
    vote_smoothing: float = 1.0
    unseen_purity: float = 0.2  # of an n-gram that no support has
    likelihood_smoothing: float = 0.03
    ngram_classes: int = 48  # An n-gram that more classes use is passed over.
    taught_worth: float = 0.1  # of a teacher's example among a query's neighbours
    guess_neighbours: int = 10
    guess_sharpness: float = 13.0
    guess_penalty: float = 0.01  # for each unlabelled text

    # Combining them
    established: float = 15  # examples, from which their number says how common a class is
    weights: Table = WEIGHTS
    unlabelled_weights: Table = UNLABELLED_WEIGHTS
    scale_spread: float = 0.4  # how far a task's examples are expected to move all the weights
    spreads: Mapping[str, float] = SPREADS

    # Whether a text fits a label at all, in logits
    fit: Table = FIT
    maturity: float = 5  # examples, at which a class has half of the second weights in `fit`
    fit_spread: float = 2.0  # the doubt in a threshold that rests on one example
    min_fit: tuple[float, float] = (-1.28, -1.58)  # with no examples: a bias, and breadth's weight
    gate: float = 1.0  # how sharply a text is taken to belong to no class, as its fit falls

    # Several labels: the weights of a label's fit, of how far it is behind the best, and a bias
    several: tuple[float, float, float] = (1, 1.5, 0.5)
    clause_doubt: float = 0.5  # the best of several clauses is partly chance


CONSTANTS = Constants()
