"""Fine-tuning (the baseline of Chen et al. 2019): a supervised encoder, and a new head a task.

The encoder is trained with no episodes, to tell all the training classes apart. Then it is frozen.
"""

import torch

from backmodel.nn.tensors import Support
from backmodel.research.competitor import Classify, Competitor, targets_of

STEPS = 100
RATE = 1.0  # for vectors of unit length


class FineTuned(Competitor):
    criterion = "backmodel.research.criteria:Classes"

    def fit(self, support: Support) -> Classify:
        """Logistic regression by gradient descent, from zero, about the supports' mean."""
        pooled, targets = support.encoded.pooled.detach(), targets_of(support)
        shares = (support.shares / support.shares.sum())[:, None]
        centre = (shares * pooled).sum(0)
        vectors = pooled - centre
        rate = RATE / (shares * vectors.square()).sum().clamp(min=1e-6)
        head = torch.zeros(self.width, support.ways, device=pooled.device)
        for _ in range(STEPS):
            head -= rate * vectors.T @ (shares * ((vectors @ head).softmax(1) - targets))
        return lambda queries: (queries.pooled - centre) @ head
