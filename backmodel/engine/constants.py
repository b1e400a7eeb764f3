"""Every number that shapes a score.

`python -m benchmarks.constants` derives both tables of weights and `min_fit` on validation
rows. With `--search`, it measures what other values of the rest would give.
"""

from collections.abc import Mapping
from typing import NamedTuple

Table = Mapping[str, tuple[float, ...]]


# A column's weight in each of `combining.Sizes.contexts`
WEIGHTS: Table = {
    "prototype": (0.3, 0.32, 0.35, 0.23, 0.14, -0.49),
    "nearest": (0.18, -0.83, -0.03, 0.66, -0.95, -0.32),
    "attention": (0.91, 1.73, -2.41, -0.48, -0.86, -1.06),
    "ridge": (4.05, -1.22, 0.73, 3.32, 4.15, -0.53),
    "votes": (0.29, 0.0, 0.14, -0.74, 4.09, -5.45),
    "likelihood": (0.1, -0.15, 0.06, -0.06, -0.02, 0.09),
    "votes_alone": (2.03, -0.4, 1.77, 0.57, 0.26, 0.17),
    "lookalike": (8, 0, 0, 0, 0, 0),
    "frequency": (-0.17, 3.98, -0.5, -5.37, -1.56, -0.78),
    "bias": (0.0, 0.0, 0.0, 3.38, 2.59, -10.3),
}
# With unlabelled texts, in each of `Sizes.of_unlabelled`: the change in scale of the weights
# above, and the weights of three more columns
UNLABELLED_WEIGHTS: Table = {
    "the rest": (-0.16, -0.36),
    "guessed": (-3.03, -2.26),
    "guessed_evenly": (1.01, 1.79),
    "guessed_nearby": (2.72, -0.22),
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
    # Of all the weights, if the encoder trained on the examples: a scale, and more if they are few
    trained_scale: tuple[float, float] = (0.6, 0.6)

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
