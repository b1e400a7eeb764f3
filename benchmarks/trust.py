"""Whether scores can be acted on: calibration, abstaining and several labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow.parquet as pq
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from backmodel import Classifier
from backmodel.data.episodes import Episode, Rows, draw_episode, sample_rows
from backmodel.evaluation.dataset import Dataset
from backmodel.evaluation.pool import Pool
from backmodel.evaluation.whole_set import draw_examples
from backmodel.options import Options
from backmodel.records import Text
from benchmarks.bench import Bench
from benchmarks.tables import percent, table

SETS = ("banking77", "clinc150", "huffpost")
ROWS_A_CLASS = 56
SHOTS = (0, 1)  # With more, a task calibrates itself.
BINS = 15


def calibration_error(confidence: Tensor, right: Tensor) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = (confidence * BINS).long().clamp(max=BINS - 1)
    return float(
        torch.zeros(BINS).index_add(0, bins, confidence - right.float()).abs().sum() / len(bins)
    )


@dataclass(frozen=True)
class Episodes:
    """Episodes of any shape, on one data set's held-out classes."""

    pool: Pool
    rows: Rows

    @classmethod
    def of(cls, bench: Bench, name: str) -> "Episodes":
        model, corpus = bench.model(name), bench.corpus(name)
        rows = sample_rows(corpus, bench.classes(name), ROWS_A_CLASS, seed=1)
        everything = Episode(list(rows), [list(some) for some in rows.values()], [])
        return cls(Pool(model, Dataset.build(corpus, model.tokenizer), [everything]), rows)

    def ask(self, shots: Sequence[int], queries: int = 3000) -> tuple[Tensor, Tensor]:
        """Probabilities [queries, N] with names, and the right ways [queries]."""
        rng, each = np.random.default_rng(1), max(30, 2 * len(shots))
        drawn = [draw_episode(self.rows, shots, each, rng) for _ in range(queries // each)]
        logits = [
            self.pool.head(e, use_names=True)(self.pool.queries(e), only_softmax=True)
            for e in drawn
        ]
        targets = torch.tensor([target for episode in drawn for target in episode.targets])
        return torch.cat([each.softmax_logits.softmax(1).cpu() for each in logits]), targets


@torch.no_grad()
def _episodic(bench: Bench, name: str) -> list[list[str]]:
    episodes = Episodes.of(bench, name)
    errors = []
    for ways in sorted({2, 5, len(episodes.rows)}):
        cells = []
        for shots in SHOTS:
            probabilities, targets = episodes.ask([shots] * ways)
            confidence, chosen = probabilities.max(1)
            cells.append(f"{calibration_error(confidence, chosen == targets):.3f}")
        errors.append([name, str(ways), *cells])

    return errors


def calibration(bench: Bench) -> str:
    def all_of_clinc(shots: int) -> str:
        """150 ways, with the model trained on Banking77."""
        corpus = bench.corpus("clinc150")
        asked = [row for row, part in enumerate(corpus.partitions or ()) if part == bench.split][
            ::3
        ]
        task = Classifier(bench.model("banking77")).prepare(
            draw_examples(corpus, shots, 0, asked), list(corpus.rows_by_label)
        )
        found = task.classify([corpus.texts[row] for row in asked], top_k=1)
        right = [p.label == corpus.labels[row] for p, row in zip(found, asked, strict=True)]
        confidence = torch.tensor([max(p.scores.values()) for p in found])
        return f"{calibration_error(confidence, torch.tensor(right)):.3f}"

    wide = bench.result("calibration 150", lambda: [all_of_clinc(shots) for shots in SHOTS])
    each = (
        bench.result(f"calibration {n}", partial(_episodic, bench, n)) for n in bench.chosen(SETS)
    )
    rows = [*chain(*each), ["clinc150, trained on banking77", "150", *wide]]
    return table(["Data", "Ways", "0 shots", "1"], rows)


def none_or_several(bench: Bench) -> str:
    return table(["Measure", "Result"], bench.result("abstain", partial(_abstain, bench)).items())


@torch.no_grad()
def _abstain(bench: Bench) -> dict[str, str]:
    """CLINC150's held-out classes with 5 examples each, against its out-of-scope rows."""
    model, corpus = bench.model("clinc150"), bench.corpus("clinc150")
    classes, parts = set(bench.classes("clinc150")), corpus.partitions or ()
    asked = [
        r for r, part in enumerate(parts) if part == bench.split and corpus.labels[r] in classes
    ]
    examples = [e for e in draw_examples(corpus, 5, 0, asked) if e.label in classes]
    outside = pq.read_table(bench.data / "clinc150_out_of_scope.parquet").to_pylist()
    strangers = [
        row["text"] for row in outside if (row["partition"] == "test") == (bench.split == "test")
    ]
    task = Classifier(model).prepare(examples)
    inside, out = (
        np.array([each.fit for each in task.predict(texts, Options(abstain=True, top_k=1))])
        for texts in ([corpus.texts[row] for row in asked], list(map(Text, strangers)))
    )
    auroc = roc_auc_score([1] * len(inside) + [0] * len(out), [*inside, *out])
    threshold = model.calibration.abstain_threshold

    rng, classifier = np.random.default_rng(0), Classifier(model)
    rows = sample_rows(corpus, sorted(classes), 12, seed=1)
    both, exact, neither = [], [], []
    for stranger in strangers[:200]:
        episode = draw_episode(rows, [5] * 5, 2, rng)
        given = [(corpus.texts[r], corpus.labels[r]) for some in episode.support for r in some]
        joined = ", and ".join(corpus.texts[row].text for row in episode.query_rows)
        two, none = classifier.classify([joined, stranger], given, multi_label=True)
        both.append(set(two.labels) >= set(episode.classes[:2]))
        exact.append(set(two.labels) == set(episode.classes[:2]))
        neither.append(not none.labels)
    return {
        "Abstaining: AUROC": f"{auroc:.3f}",
        "In-scope texts kept at the default threshold": percent(np.mean(inside >= threshold)),
        "Out-of-scope texts refused at it": percent(np.mean(out < threshold)),
        "Two requests in one text, 5 labels: both chosen / and no other": percent(
            *np.mean([both, exact], 1)
        ),
        "An out-of-scope text, 5 labels: none chosen": percent(float(np.mean(neither))),
    }
