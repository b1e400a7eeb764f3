"""Prototypical networks (Snell et al. 2017): the squared distance to each class's mean."""

from torch import Tensor

from backmodel.nn.tensors import Encoded, Support
from backmodel.research.competitor import Classify, Competitor, class_means


class Proto(Competitor):
    def fit(self, support: Support) -> Classify:
        prototypes = class_means(support)

        def classify(queries: Encoded) -> Tensor:
            return -(queries.pooled[:, None] - prototypes).square().sum(-1)

        return classify
