"""The method registry. A method is a module `<name>.py` that defines METHOD, and a line in METHODS.

Modules are imported on demand, since they import torch. Subpackages hold shared code.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from relkeep.encoders.hub import BERT
from relkeep.errors import InputError

if TYPE_CHECKING:
    from relkeep.stage import Method

DEFAULT_METHOD = "cloze"
METHODS = {
    "span_pair": "pretrained to find facts in real text, from a few examples or a description",
    "cloze": "freezes the encoder after the first task; the most accurate and the fastest",
    "sckd": "serial contrastive knowledge distillation (Wang et al., 2023)",
    "finetune": "trains on each new task alone: the lower bound",
    "joint": "keeps every row and retrains from the start: the upper bound",
    "rp_cre": "refines representations with relation prototypes (Cui et al., 2021)",
    "crl": "consistent representation learning (Zhao et al., 2022)",
    "crecl": "prototypical contrastive learning (Hu et al., 2022)",
    "proto": "prototypical network, trained on episodes (Snell et al., 2017)",
    "gnn": "graph network, trained on episodes (Garcia and Bruna, 2018)",
    "bert_pair": "reads each example beside the row; trained on episodes (Gao et al., 2019)",
    "cecf": "ERDA with the causal effect of old data distilled (Ye et al., 2024)",
    "erda": "embedding space regularisation and data augmentation (Qin and Joty, 2022)",
    "emr": "episodic memory replay (Wang et al., 2019)",
    "emar": "memory activation and reconsolidation (Han et al., 2020)",
    "seqrun": "the lower bound on ERDA's recipe",
    "joint_training": "the upper bound on ERDA's recipe",
}


def get_default_encoder(method: str) -> str:
    pretraining = get_method(method).pretraining
    return pretraining.default_encoder if pretraining else BERT


def get_method(name: str) -> "Method":
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    method: Method = import_module(f"{__name__}.{name}").METHOD
    return method
