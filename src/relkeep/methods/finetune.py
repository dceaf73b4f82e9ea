"""Sequential fine-tuning, the lower bound: train the previous model on the new rows only."""

import torch
from pydantic import NonNegativeInt

from relkeep.classifier import (
    Classifier,
    ClassifierSettings,
    Optimizer,
    adapt_pretrained,
    represent,
    score,
    train_classifier,
)
from relkeep.encoders.backbone import load_encoder
from relkeep.encoders.tokens import encode
from relkeep.stage import Method, stage
from relkeep.tables import Table, relations_of


class BaselineSettings(ClassifierSettings):
    adapt_epochs: NonNegativeInt = 20  # SCKD's adapt_epochs + consolidation.task_epochs


@stage("adapt", writes="model")
def finetune(
    model: Classifier, rows: Table, optimizer: Optimizer, adapt_epochs: int, seed: int
) -> Classifier:
    torch.manual_seed(seed)
    model = model.extended(relations_of(rows), inherit=True)
    train_classifier(model, rows, optimizer, adapt_epochs)
    return model


METHOD = Method(
    settings=BaselineSettings,
    load=load_encoder,
    first_task=(encode, adapt_pretrained),
    later_tasks=(encode, finetune),
    keeps=("tokenizer", "model"),
    prepare=(encode,),
    score=score,
    represent=represent,
)
