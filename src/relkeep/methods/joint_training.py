"""Joint Training, the CECF paper's upper bound: continue training on the rows of all tasks."""

import polars as pl

from relkeep.memory import select_memory
from relkeep.methods.matching.matcher import Matcher
from relkeep.methods.matching.trainer import (
    ReplaySettings,
    Trainer,
    adapt_first_task,
    build_replay_method,
    replay_memory,
)
from relkeep.stage import stage
from relkeep.tables import Table


@stage("update", writes="history")
def extend_history(rows: Table, history: Table | None) -> Table:
    return rows if history is None else pl.concat([history, rows])


@stage("adapt", writes="model, features")
def adapt(
    trainer: Trainer, rows: Table, memory: Table, history: Table, adapt_epochs: int
) -> tuple[Matcher, Table]:
    trainer.state_cache.add(history)
    trainer.train(history, trainer.compute_base_loss, adapt_epochs)
    return trainer.model, trainer.build_feature_table(rows, memory)


@stage("consolidate", writes="model")
def consolidate(trainer: Trainer, history: Table, replay_epochs: int) -> Matcher:
    """Train on `history`. The memory is used only to compute the relation vectors."""
    trainer.state_cache.add(history)
    trainer.train(history, trainer.compute_base_loss, replay_epochs)
    return trainer.model


METHOD = build_replay_method(
    ReplaySettings,
    first_task=(extend_history, adapt_first_task, select_memory, replay_memory),
    later_tasks=(extend_history, adapt, select_memory, consolidate),
    keeps=("memory", "history"),
)
