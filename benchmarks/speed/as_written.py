"""The paper's equations as they are written, batched on padded tensors, with a model's weights."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from backmodel.nn.pooling import masked_max, masked_mean
from backmodel.nn.tensors import Tokens
from backmodel.research.paper import PaperBack, join


def logits_and_loss(
    net: PaperBack, queries: Tokens, supports: Tokens, targets: Tensor, shots: int
) -> tuple[Tensor, Tensor]:
    """The supports are in order of class, `shots` of each. γ = λ = 1."""

    def summary(words: Tensor, attended: Tensor, mask: Tensor) -> Tensor:  # Eq. 9-12
        fused = net.w1(join(words, attended)).relu()
        mask = mask.expand(fused.shape[:-1]).flatten(0, 1)
        states = net.model_layer(fused.flatten(0, 1), mask)
        pooled = torch.cat([masked_mean(states, mask), masked_max(states, mask)], -1)
        return pooled.unflatten(0, fused.shape[:2])

    def h(a: Tensor, b: Tensor) -> Tensor:  # Eq. 16
        return net.v2(net.w2(join(a, b)).relu()).squeeze(-1)

    q, s = (net.encode(tokens)[0].vectors for tokens in (queries, supports))  # Eq. 1-3
    c = join(q[:, None, :, None], s[None, :, None]) @ net.trilinear.v1  # Eq. 4: [Q, S, T, U]
    over_query = c.masked_fill(~queries.mask[:, None, :, None], -torch.inf).softmax(2)
    over_support = c.masked_fill(~supports.mask[None, :, None], -torch.inf).softmax(3)
    s_hat = over_query.mT @ q[:, None]  # Eq. 5-6
    q_hat = (over_support @ s).unflatten(1, (-1, shots)).mean(2)  # Eq. 7-8
    query = summary(q[:, None], q_hat, queries.mask[:, None])  # [Q, N, 4d]
    instances = summary(s, s_hat, supports.mask).unflatten(1, (-1, shots))  # [Q, N, K, 4d]
    weights = h(instances, query[:, :, None]).softmax(-1)  # Eq. 13
    prototypes = (weights[..., None] * instances).sum(2, keepdim=True)  # Eq. 14
    logits = h(prototypes.squeeze(2), query)  # Eq. 15
    own, other = ((prototypes - x).square().sum(-1) for x in (instances, instances.roll(1, 1)))
    return logits, cross_entropy(logits, targets) + (1 + own - other).relu().mean()  # Eq. 17-20
