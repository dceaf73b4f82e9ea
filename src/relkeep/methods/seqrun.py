"""SeqRun, the CECF paper's lower bound: no memory, and relation vectors from names alone."""

from pydantic import NonNegativeInt

from relkeep.encoders.frozen_encoder import FrozenEncoder
from relkeep.encoders.tokens import Tokenizer
from relkeep.methods.matching.matcher import Matcher
from relkeep.methods.matching.trainer import Trainer, TrainingSettings, build_replay_method
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Table


class SeqRunSettings(Settings):
    recipe: TrainingSettings = TrainingSettings()
    adapt_epochs: NonNegativeInt = 3


class MemorylessTrainer(Trainer):
    """A `Trainer` that does not depend on the `memory` artifact, which SeqRun never writes."""

    def __init__(
        self,
        trunk: FrozenEncoder,
        tokenizer: Tokenizer,
        model: Matcher,
        rows: Table,
        recipe: TrainingSettings,
        seed: int,
    ) -> None:
        super().__init__(trunk, tokenizer, model, rows, None, recipe, seed)


@stage("adapt", writes="model")
def adapt(trainer: MemorylessTrainer, rows: Table, adapt_epochs: int) -> Matcher:
    trainer.train(rows, trainer.compute_base_loss, adapt_epochs)
    return trainer.model


METHOD = build_replay_method(SeqRunSettings, first_task=(adapt,), later_tasks=(adapt,), keeps=())
