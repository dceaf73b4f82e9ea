"""EMR: episodic memory replay (Wang et al., 2019). Every epoch includes the memory's rows."""

from relkeep.memory import select_memory
from relkeep.methods.matching.matcher import Matcher
from relkeep.methods.matching.trainer import (
    ReplaySettings,
    Trainer,
    adapt_first_task,
    build_replay_method,
    concat_rows,
    replay_memory,
)
from relkeep.stage import stage
from relkeep.tables import Table


@stage("adapt", writes="model, features")
def adapt(trainer: Trainer, rows: Table, memory: Table, adapt_epochs: int) -> tuple[Matcher, Table]:
    trainer.train(concat_rows(rows, memory), trainer.compute_base_loss, adapt_epochs)
    return trainer.model, trainer.build_feature_table(rows, memory)


METHOD = build_replay_method(
    ReplaySettings,
    first_task=(adapt_first_task, select_memory, replay_memory),
    later_tasks=(adapt, select_memory, replay_memory),
)
