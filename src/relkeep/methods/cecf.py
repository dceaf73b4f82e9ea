"""CECF: distilling the causal effect of data (Ye et al., 2024).

CECF is ERDA with a different `adapt` stage. Equation numbers are the paper's, and docs/methods.md
lists the differences from the reference implementation.
"""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.batching import infer
from relkeep.encoders.tokens import Tokenizer, to_tokenized_pairs
from relkeep.learning import losses
from relkeep.learning.training import Batch
from relkeep.methods.erda import ErdaSettings, build_erda_method, expand_rows
from relkeep.methods.matching.matcher import Matcher
from relkeep.methods.matching.trainer import Trainer, concat_rows
from relkeep.settings import Settings
from relkeep.stage import stage
from relkeep.tables import Array, Table
from relkeep.utils import neighbors

DUPLICATE_DISTANCE = 1e-6  # vectors within this squared distance differ by rounding error only


class CollisionSettings(Settings):
    """The colliding effects of section 4.3. The three flags are the paper's ablations."""

    use_new_data: bool = Field(default=True, alias="new_data")  # E_T
    use_memory: bool = Field(default=True, alias="memory")  # E_M
    use_adaptive_weight: bool = Field(default=True, alias="adaptive")  # AW
    neighbor_count: PositiveInt = Field(default=3, alias="neighbours")  # K
    weight: NonNegativeFloat = 1.2  # lambda

    def compute_memory_weight(self, old_relation_count: int, new_relation_count: int) -> float:
        """lambda_kl of equation 9."""
        if not self.use_adaptive_weight:
            return self.weight
        return self.weight * float(np.sqrt(old_relation_count / max(new_relation_count, 1)))


class CecfSettings(ErdaSettings):
    collision: CollisionSettings = CollisionSettings()


def find_distinct_neighbors(vectors: Array, count: int) -> Array:
    """Return the indices of each vector's `count` nearest neighbours (equation 2).

    Duplicates of the vector are skipped. If too few remain, its own index pads the result.
    """
    _, duplicate_counts = np.unique(vectors.round(4), axis=0, return_counts=True)
    search_count = count + int(duplicate_counts.max())
    distances, indices = neighbors.find_nearest_neighbors(vectors, vectors, search_count)
    padded_indices = [
        [*indices[i][distances[i] > DUPLICATE_DISTANCE], *[i] * count] for i in range(len(vectors))
    ]
    return np.array([row[:count] for row in padded_indices])


@stage("adapt", writes="model, features")
def adapt(
    trainer: Trainer,
    old_model: Matcher,
    rows: Table,
    retrieved: Table | None,
    tokenizer: Tokenizer,
    memory: Table,
    adapt_epochs: int,
    collision: CollisionSettings,
) -> tuple[Matcher, Table]:
    """Train on each row's joint prediction with its neighbours in `old_model`'s feature space."""
    model = trainer.model
    temperature = trainer.temperature
    new_rows = expand_rows(rows, retrieved, tokenizer)
    new_row_count = len(new_rows)
    table = concat_rows(new_rows, memory if collision.use_memory else None)
    all_rows = to_tokenized_pairs(table)
    old_relation_count = len(old_model.relations)
    new_relation_count = len(model.relations) - old_relation_count
    memory_weight = collision.compute_memory_weight(old_relation_count, new_relation_count)

    old_features = infer(
        lambda batch: old_model.trainable_layer(*trainer.state_cache(batch)), all_rows
    )
    old_cosines = old_model.compute_cosines(old_features)
    old_vectors = F.normalize(old_features).cpu().numpy()
    # A new row's neighbours are new rows, and a memory row's neighbours are memory rows.
    neighbor_count = collision.neighbor_count
    neighbor_indices = find_distinct_neighbors(old_vectors[:new_row_count], neighbor_count)
    if collision.use_memory:
        memory_indices = find_distinct_neighbors(old_vectors[new_row_count:], neighbor_count)
        neighbor_indices = np.concatenate([neighbor_indices, memory_indices + new_row_count])

    def compute_neighbor_logits(indices: Tensor) -> Tensor:
        """[batch, neighbour, relation], without dropout or gradients."""
        neighbor_rows = [all_rows[i] for i in neighbor_indices[indices.tolist()].flat]
        model.eval()
        cosines = model.compute_cosines(infer(trainer.encode, neighbor_rows))
        model.train()
        logits: Tensor = cosines.unflatten(0, (len(indices), -1)) / temperature
        return logits

    def compute_loss(batch: Batch) -> Tensor:
        """Equation 1."""
        cosines = model.compute_cosines(batch.features)
        neighbor_logits = compute_neighbor_logits(batch.indices)
        logits = cosines / temperature
        loss = trainer.compute_margin_loss(cosines, batch.labels)

        is_new = batch.indices < new_row_count
        if is_new.any():  # L_ce, equations 4 and 5
            joint_logits = logits
            if collision.use_new_data:
                joint_logits = losses.compute_joint_prediction(logits, neighbor_logits)
            loss = F.cross_entropy(joint_logits[is_new], batch.labels[is_new]) + loss

        is_memory = ~is_new
        if is_memory.any():  # L_kl, equations 6 to 8
            teacher_logits = old_cosines[batch.indices[is_memory]] / temperature
            distillation_loss = losses.compute_joint_distillation(
                logits[is_memory], neighbor_logits[is_memory], teacher_logits
            )
            loss = loss + memory_weight * distillation_loss
        return loss

    trainer.train(table, compute_loss, adapt_epochs)
    return model, trainer.build_feature_table(rows, memory)


METHOD = build_erda_method(CecfSettings, adapt)
