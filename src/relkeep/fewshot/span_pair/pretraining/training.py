"""Pretrains in rounds, each with its own learning-rate cycle, validation and checkpoint."""

import json
import sys
import time
from copy import deepcopy
from pathlib import Path
from statistics import mean
from typing import Any

import polars as pl
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn
from torch.utils.data import DataLoader

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.span_pair.encoder import SpanPairEncoder
from relkeep.fewshot.span_pair.families import DATASETS
from relkeep.fewshot.span_pair.pretraining.corpus import Corpus
from relkeep.fewshot.span_pair.pretraining.episodes import EpisodeDataset, TrainingStep
from relkeep.fewshot.span_pair.pretraining.losses import EpisodicLoss, encode_batch
from relkeep.fewshot.span_pair.pretraining.settings import TrainingSettings
from relkeep.fewshot.span_pair.pretraining.validation import ValidationSet, validate_checkpoint
from relkeep.fewshot.span_pair.weights import PretrainedWeights
from relkeep.learning.training import AdamSettings, run_training_loop
from relkeep.stage import stage
from relkeep.tables import Table

HEAD_LEARNING_RATE = 3e-3  # for the few scalars of the kernels and read-outs
HISTORY_FILE = "history.jsonl"


@stage("adapt", writes="weights")
def pretrain(
    pretrained: Backbone,
    tokenizer: Tokenizer,
    tokenized: Table,
    relations: Table,
    training: TrainingSettings,
    seed: int,
    checkpoint_directory: Path,
) -> PretrainedWeights:
    """The weights of the best round. Rounds that `checkpoint_directory` holds are not repeated."""
    torch.manual_seed(seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    layers = range(training.frozen_layers, training.layers)
    weights = PretrainedWeights.initialize(pretrained, layers, training.pair_layers, training.rank)
    model = EpisodicLoss(weights).to(get_device())
    encoder = weights.build_encoder(pretrained, merge=False)
    rows = tokenized.filter(pl.col("tokens").list.len() <= training.episodes.max_tokens)
    corpora = {
        str(name): Corpus(str(name), part, relations.filter(corpus=name), tokenizer)
        for (name,), part in rows.partition_by("corpus", as_dict=True).items()
    }
    episodes = EpisodeDataset(corpora, training.episodes, seed)
    validation_sets = [
        ValidationSet(dataset, tokenizer, training.validation_sentences, training.validation_draws)
        for dataset in DATASETS
    ]

    checkpoints = Checkpoints(checkpoint_directory)
    if checkpoints.history:
        checkpoints.load(model, len(checkpoints.history) - 1)
    for round_index in range(len(checkpoints.history), training.max_rounds):
        if round_index - checkpoints.find_best_round() > training.max_stale_rounds:
            break
        started = time.perf_counter()
        loss = train_round(encoder, model, episodes, training, round_index)
        metrics = validate_checkpoint(weights.build_encoder(pretrained), model, validation_sets)
        score = mean(value for by_mode in metrics.values() for value in by_mode.values())
        seconds = round(time.perf_counter() - started)
        checkpoints.save(model, {"score": score, "loss": loss, "seconds": seconds} | metrics)
        print(f"round {round_index + 1}: loss {loss:.3f}, score {score:.4f}", file=sys.stderr)
    checkpoints.load(model, checkpoints.find_best_round())
    return deepcopy(weights).half()


def train_round(
    encoder: SpanPairEncoder,
    model: EpisodicLoss,
    episodes: EpisodeDataset,
    training: TrainingSettings,
    round_index: int,
) -> float:
    """Returns the mean loss."""
    torch.manual_seed(episodes.seed + round_index)
    indices = range(round_index * training.round_steps, (round_index + 1) * training.round_steps)
    steps: Any = DataLoader(
        episodes, None, sampler=indices, num_workers=training.workers, collate_fn=lambda step: step
    )
    losses = []

    def compute_loss(step: TrainingStep) -> Tensor:
        loss: Tensor = model(encode_batch(encoder, step.batch), step)
        losses.append(loss.detach())
        return loss

    weights = model.weights
    heads = nn.ModuleList(
        [
            weights.relation_kernel,
            weights.entity_kernel,
            model.relation_readout,
            model.entity_readout,
        ]
    )
    adam = AdamSettings(
        training.learning_rate * training.learning_rate_decay**round_index,
        {heads: HEAD_LEARNING_RATE},
        max_grad_norm=1.0,
        weight_decay=0.05,
        use_linear_schedule=True,
    )
    encoder.train()
    run_training_loop(model, steps, compute_loss, adam)
    encoder.eval()
    return float(torch.stack(losses).mean())


class Checkpoints:
    """One file per round. A round counts once the history has its line."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        (directory / HISTORY_FILE).touch()
        lines = (directory / HISTORY_FILE).read_text().splitlines()
        self.history: list[dict[str, Any]] = [json.loads(line) for line in lines]

    def find_best_round(self) -> int:
        rounds = range(len(self.history))
        return max(rounds, key=lambda index: self.history[index]["score"], default=0)

    def save(self, model: nn.Module, metrics: dict[str, Any]) -> None:
        save_model(model, self._get_path(len(self.history)))
        self.history.append(metrics)
        with (self.directory / HISTORY_FILE).open("a") as file:
            file.write(json.dumps(metrics) + "\n")

    def load(self, model: nn.Module, round_index: int) -> None:
        load_model(model, self._get_path(round_index))

    def _get_path(self, round_index: int) -> str:
        return str(self.directory / f"round-{round_index + 1}.safetensors")
