"""How models see one episode: Figures 4 to 6 of BACK's paper."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

import numpy as np
import torch
from plotly import graph_objects as go
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from torch import Tensor

from backmodel import Classifier
from backmodel.config import Settings
from backmodel.data import Corpus
from backmodel.data.episodes import Episode, draw_episode
from backmodel.engine.names import Kind
from backmodel.errors import SettingsError
from backmodel.model import Model
from backmodel.model.matching import SupportText, gather_support
from backmodel.nn.tensors import Encoded
from backmodel.records import Example
from sweeps.report.page import Plot
from sweeps.space import describe

WAYS = 5
TEXTS = 20  # supports of each class, and as many queries
PERPLEXITY = 15
MAX_WORDS = 30  # along each side of the heat map
_TELLING = ("method", "bi_attention", "instance_attention", "shared_matching", "word_similarity")


def draw_models(
    models: Mapping[str, Model], corpus: Corpus, classes: Sequence[str], seed: int
) -> list[Plot]:
    """Each model's supports and queries, and then the first one's attention."""
    ways = min(WAYS, len(classes))
    for name, model in models.items():
        if not model.network.reads_examples:
            raise SettingsError(f"{name} is zero-shot only, so it has no episodes. Give another.")
        ways = model.network.max_ways(ways)
    rows = {label: corpus.rows_by_label[label] for label in classes}
    shots = min(TEXTS, min(map(len, rows.values())) // 2)
    episode = draw_episode(rows, [shots] * ways, shots * ways, np.random.default_rng(seed))
    maps = [plot for item in models.items() for plot in _maps(*item, corpus, episode)]
    return [*maps, _heat_map(next(iter(models.values())), corpus, episode)]


def _maps(name: str, model: Model, corpus: Corpus, episode: Episode) -> Iterator[Plot]:
    groups = {"Supports": episode.support, "Queries": episode.queries}
    for kind, vectors in zip(groups, _vectors(model, corpus, episode), strict=True):
        rows = np.concatenate(groups[kind])
        labels = np.repeat(episode.classes, list(map(len, groups[kind])))
        tsne = TSNE(perplexity=min(PERPLEXITY, len(rows) - 1), random_state=0)
        points = tsne.fit_transform(vectors.cpu().numpy())
        figure = go.Figure(layout={"xaxis_visible": False, "yaxis_visible": False})
        for label in episode.classes:
            x, y = points[labels == label].T
            texts = [escape(corpus.texts[row].text[:120]) for row in rows[labels == label]]
            figure.add_scatter(x=x, y=y, mode="markers", name=escape(label), hovertext=texts)
        caption = f"The model is {name}."
        if len(rows) > len(episode.classes):
            apart = silhouette_score(vectors.cpu().numpy(), labels)
            caption += f" The classes' silhouette, before t-SNE, is {apart:.2f}."
        yield Plot(f"{kind}: {_variant(model.settings)}", caption, figure)


@torch.no_grad()
def _vectors(model: Model, corpus: Corpus, episode: Episode) -> tuple[Tensor, Tensor]:
    """The supports and the queries. Where a support's vector depends on the query, its mean."""

    def encode(rows: Sequence[int]) -> Encoded:
        tokens = model.tokenizer([corpus.texts[row] for row in rows])
        return model.encode(tokens.take(range(len(rows)), first_window=True))

    ways = [way for way, rows in enumerate(episode.support) for _ in rows]
    sources = [SupportText(text, way, Kind.EXAMPLE) for text, way in enumerate(ways)]
    score = model.network.adapt(gather_support(encode(episode.rows[: len(ways)]), sources))
    each = [score(encode([row])) for row in episode.query_rows]
    return torch.cat([s.instances for s in each]).mean(0), torch.cat([s.queries for s in each])


def _heat_map(model: Model, corpus: Corpus, episode: Episode) -> Plot:
    examples = [
        Example(corpus.texts[row], label)
        for label, rows in zip(episode.classes, episode.support, strict=True)
        for row in rows
    ]
    query = corpus.texts[episode.query_rows[0]]
    (prediction,) = Classifier(model).classify([query], examples, use_names=False, explain=True)
    assert prediction.evidence
    evidence = prediction.evidence[0]
    attention = [row[:MAX_WORDS] for row in evidence.attention[:MAX_WORDS]]
    figure = go.Figure(go.Heatmap(z=attention, colorscale="Blues", colorbar_thickness=12))
    for axis, words in (("xaxis", evidence.words), ("yaxis", evidence.query_words)):
        ticks = {"tickvals": list(range(len(words))), "ticktext": list(map(escape, words))}
        figure.layout[axis].update(ticks, automargin=True)
    figure.update_xaxes(tickangle=-45)
    figure.update_yaxes(autorange="reversed")
    caption = (
        f"Down the side, a query of {episode.classes[0]}. Along the foot, the heaviest support of "
        f"{evidence.label}, the class chosen for it. A row is the softmax of Eq. 4."
    )
    return Plot(f"Attention: {_variant(model.settings)}", caption, figure)


def _variant(settings: Settings) -> str:
    """The settings that set an ablation or a competitor apart, such as `λ=0`."""
    own, usual = settings.as_dict(), Settings().as_dict()
    changes = {name: own[name] for name in (*_TELLING, "lambda") if own[name] != usual[name]}
    return describe(changes) or "BACK"
