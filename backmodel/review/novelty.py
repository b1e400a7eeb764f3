"""Finding groups of texts that could be a new label.

Texts are clustered into a tree. No one height of cut suits both narrow intents and broad topics, so
every node is scored, and the best that do not overlap are the groups.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backmodel.cancellation import cancellable
from backmodel.engine.arrays import Floats, Indices, unit
from backmodel.review.similarity import blocks, distinct, nearest

MAX_CLUSTERED = 4000  # texts, the worst fitting. Clustering takes memory by their square.
MAX_COMPARED = 2000  # examples, to find how near each other they usually are
MAX_GROUPS = 50
MIN_SIZE = 5
MIN_COHESION = 0.25  # the mean cosine between a group's texts
MAX_HEIGHT = 0.55  # the cosine distance between two branches, over which they stay apart
MIN_MISFIT = 1.5  # Under it, texts are where the examples are, however well they cluster.
MIN_USUAL = 0.4  # stands in for the cosine between neighbouring examples, where there are few
SAME_SUBJECT = 0.68  # the cosine between their centres, from which two groups are one
NEIGHBOURS = 5  # a text is clustered as the mean of these, which evens out its wording

# The log-odds that a cluster is a new label. From a logistic regression on Banking77's and
# CLINC150's training rows with some labels withheld, but with more weight on size.
COHESION, DISTANCE, LOG_SIZE, CONFIDENCE, BIAS = 13, 19, 2, -0.8, -17
# Past these, the larger of two nested clusters wins. Otherwise each phrasing would be a group.
ENOUGH_COHESION, ENOUGH_MISFIT = 0.5, 5

# Of many clusters, some look new by chance. Missing a new label costs more than reading those, so
# the best few are always given, and each says whether it stands out from chance.
STANDS_OUT = 1.0  # in logits, among `MAX_CLUSTERED` texts
CHANCE = 0.6  # that bar falls with the logarithm of the number of texts, by this much
MIN_ODDS = -3.75  # for a place among the first `SHORTLIST` groups. Later ones must stand out too.
SHORTLIST = 10
FEW_SHOTS = 3  # raises both bars, over the root of the shots: few examples leave gaps in old labels
CONVINCING_SIZE = 30  # A larger group ranks higher, but old labels have large clusters too.
RARE = 0.001  # of the texts. Smaller groups come last: in a large inbox, every quirk makes one.


class Group(NamedTuple):
    rows: Indices
    stands_out: bool


def misfits(vectors: Floats, confidence: Floats, supports: Floats, examples: Floats) -> Floats:
    """Each text's part in the log-odds of its group. `confidence` is that it has an old label."""
    sample = examples[:: len(examples) // MAX_COMPARED + 1]
    usual = np.median(nearest(sample, supports, but_copies=True)) if len(sample) else MIN_USUAL
    distance = max(float(usual), MIN_USUAL) - nearest(vectors, supports)
    confidence = confidence.clip(0.02, 0.9999)
    misfit: Floats = DISTANCE * distance + CONFIDENCE * np.log(confidence / (1 - confidence))
    return misfit


def find_groups(vectors: Floats, misfit: Floats, shots: float) -> list[Group]:
    """Groups of rows, likeliest new label first, each with its most typical row first.

    No row is in two groups, and near copies count once. `shots` is a typical label's examples.
    """
    rows = distinct(vectors, np.argsort(-misfit, kind="stable"), MAX_CLUSTERED)
    if len(rows) < MIN_SIZE:
        return []
    doubt = FEW_SHOTS / max(shots, 1) ** 0.5
    clusters = _best_clusters(vectors[rows], misfit[rows], MIN_ODDS + doubt)
    groups = [rows[leaves] for leaves in clusters]
    if not groups:
        return []
    if len(rows) == MAX_CLUSTERED:
        groups = _grown(groups, vectors, np.flatnonzero(misfit < misfit[rows[-1]]))
    stands_out = STANDS_OUT + CHANCE * math.log(len(rows) / MAX_CLUSTERED)
    convincing = _convincing(groups, vectors, misfit, doubt, stands_out)
    return [it._replace(rows=_typical_first(it.rows, vectors)) for it in convincing[:MAX_GROUPS]]


def _convincing(
    groups: Sequence[Indices], vectors: Floats, misfit: Floats, doubt: float, stands_out: float
) -> list[Group]:
    """The groups that are worth a person's time, best first."""
    sizes, sums = np.array([len(group) for group in groups]), _sums(groups, vectors)
    means = np.array([misfit[group].mean() for group in groups])
    odds = _log_odds(sizes, _cohesion(sizes, sums), means)
    evidence = odds - LOG_SIZE * np.log(sizes / CONVINCING_SIZE).clip(min=0) - doubt
    ranked = [each for each in np.argsort(-odds, kind="stable") if evidence[each] >= MIN_ODDS]
    found = [
        Group(
            np.concatenate([groups[it] for it in parts]), bool(evidence[parts].max() >= stands_out)
        )
        for parts in _joined(ranked, unit(sums))
    ]
    found.sort(key=lambda group: len(group.rows) < RARE * len(vectors))
    return [group for rank, group in enumerate(found) if rank < SHORTLIST or group.stands_out]


def _sums(groups: Sequence[Indices], vectors: Floats) -> Floats:
    return np.stack([vectors[group].sum(0) for group in groups])


def _typical_first(group: Indices, vectors: Floats) -> Indices:
    members = vectors[group]
    return group[np.argsort(-members @ members.sum(0), kind="stable")]


def _joined(ranked: Iterable[int], centres: Floats) -> list[list[int]]:
    """One subject can be several branches of the tree. Each goes with the best ranked of them."""
    joined: list[list[int]] = []
    for each in ranked:
        cosines = centres[[first for first, *_ in joined]] @ centres[each]
        if cosines.max(initial=-1) >= SAME_SUBJECT:
            joined[cosines.argmax()].append(each)
        else:
            joined.append([each])
    return joined


def _cohesion(sizes: Indices, sums: Floats) -> NDArray[Any]:
    """The mean cosine between two members of each cluster, from the sum of their unit vectors."""
    pairs = (sizes * (sizes - 1)).clip(min=1)
    return np.asarray((np.einsum("ij,ij->i", sums, sums) - sizes) / pairs)


def _log_odds(sizes: Indices, cohesion: NDArray[Any], misfit: NDArray[Any]) -> NDArray[Any]:
    eligible = (sizes >= MIN_SIZE) & (cohesion >= MIN_COHESION) & (misfit >= MIN_MISFIT)
    odds = COHESION * cohesion + LOG_SIZE * np.log(sizes) + misfit + BIAS
    return np.where(eligible, odds, -np.inf)


def _best_clusters(vectors: Floats, misfit: Floats, bar: float) -> Iterator[Indices]:
    """The tree's nodes that reach the bar, from the best down, less those that overlap a better."""
    nodes = [np.array([leaf]) for leaf in range(len(vectors))]
    merges = _merges(vectors)
    sums = np.concatenate([vectors, np.empty_like(vectors[: len(merges)])])
    for left, right in cancellable(merges):
        sums[len(nodes)] = sums[left] + sums[right]
        nodes.append(np.concatenate([nodes[left], nodes[right]]))
    sizes = np.array([len(leaves) for leaves in nodes])
    cohesion, means = _cohesion(sizes, sums), np.array([misfit[leaves].mean() for leaves in nodes])
    passing = np.flatnonzero(_log_odds(sizes, cohesion, means) >= bar)
    merits = _log_odds(sizes, cohesion.clip(max=ENOUGH_COHESION), means.clip(max=ENOUGH_MISFIT))

    taken = np.zeros(len(vectors), np.bool_)
    for node in passing[np.argsort(-merits[passing], kind="stable")]:
        if not taken[nodes[node]].any():
            taken[nodes[node]] = True
            yield nodes[node]


def _merges(vectors: Floats) -> Indices:
    """The pairs of nodes that average linkage joins, in order, up to `MAX_HEIGHT`."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.neighbors import NearestNeighbors

    graph = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(vectors).kneighbors_graph(vectors)
    smoothed = unit((graph @ vectors).astype(np.float32))
    tree = AgglomerativeClustering(
        n_clusters=None, distance_threshold=MAX_HEIGHT, metric="precomputed", linkage="average"
    ).fit((1 - smoothed @ smoothed.T).clip(min=0))
    merges: Indices = tree.children_[tree.distances_ < MAX_HEIGHT]
    return merges


def _grown(groups: list[Indices], vectors: Floats, rest: Indices) -> list[Indices]:
    """Each text that was not clustered joins its nearest group, if it is nearer to the centre than
    a quarter of the members are."""
    centres = unit(_sums(groups, vectors))
    radii = np.array(
        [np.quantile(vectors[group] @ centres[n], 0.25) for n, group in enumerate(groups)]
    )
    joins = np.empty(len(rest), np.int64)
    for block in blocks(len(rest)):
        cosines = vectors[rest[block]] @ centres.T
        closest = cosines.argmax(1)
        joins[block] = np.where(cosines.max(1) >= radii[closest], closest, -1)
    grown = (np.concatenate([group, rest[joins == n]]) for n, group in enumerate(groups))
    return [distinct(vectors, group) for group in grown]
