"""The network that each value of the `method` setting names."""

from backmodel.nn.network import Network
from backmodel.research.arr import AttentiveRidge
from backmodel.research.ft import FineTuned
from backmodel.research.maml import Maml
from backmodel.research.metanet import MetaNet
from backmodel.research.paper import PaperBack
from backmodel.research.proto import Proto
from backmodel.research.relatedness import LabelAtEveryWord, LstmThenLabel, MeanOfWords
from backmodel.research.rr import Ridge
from backmodel.research.snail import Snail

NETWORKS: dict[str, type[Network]] = {
    "back": PaperBack,  # with the `paper` preset
    "proto": Proto,
    "rr": Ridge,
    "arr": AttentiveRidge,
    "ft": FineTuned,
    "maml": Maml,
    "snail": Snail,
    "metanet": MetaNet,
    "relatedness-1": MeanOfWords,
    "relatedness-2": LstmThenLabel,
    "relatedness-3": LabelAtEveryWord,
}
