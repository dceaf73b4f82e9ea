"""Joint training, the upper bound: at each task, retrain the pretrained encoder on all rows."""

import polars as pl
import torch

from relkeep.classifier import (
    Classifier,
    Optimizer,
    represent,
    score,
    train_classifier,
)
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.tokens import encode
from relkeep.methods.finetune import BaselineSettings
from relkeep.stage import Method, stage
from relkeep.tables import Table


@stage("adapt", writes="model, history")
def retrain(
    pretrained: Backbone,
    rows: Table,
    history: Table | None,
    optimizer: Optimizer,
    adapt_epochs: int,
    seed: int,
) -> tuple[Classifier, Table]:
    torch.manual_seed(seed)
    history = rows if history is None else pl.concat([history, rows])
    model = Classifier.from_task(pretrained, None, history)
    train_classifier(model, history, optimizer, adapt_epochs)
    return model, history


METHOD = Method(
    settings=BaselineSettings,
    load=load_encoder,
    first_task=(encode, retrain),
    later_tasks=(encode, retrain),
    keeps=("tokenizer", "pretrained", "model", "history"),
    prepare=(encode,),
    score=score,
    represent=represent,
)
