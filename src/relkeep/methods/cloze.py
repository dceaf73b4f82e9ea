"""cloze: shrinkage LDA and kernel ridge regression on a frozen masked language model.

The encoder is adapted once, by a pretrained LoRA adapter or by fine-tuning on the first task.
Later tasks only add examples to the store, and take no gradient step.
"""

from typing import Annotated

from pydantic import Field

from relkeep.capabilities import Abstention, EntityRecognition, ExampleEditing, Pretraining
from relkeep.encoders.backbone import Backbone, load_encoder
from relkeep.encoders.hub import MODERN_BERT
from relkeep.encoders.tokens import Tokenizer
from relkeep.fewshot.calibration import load_calibration
from relkeep.fewshot.cloze.adaptation import AdaptationSettings, adapt, attach_adapter
from relkeep.fewshot.cloze.pair_features import embed, embed_task
from relkeep.fewshot.cloze.word_features import embed_words, mark_entities
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.lda import LdaSettings
from relkeep.fewshot.ner import find_entities
from relkeep.fewshot.relation_names import embed_labels
from relkeep.fewshot.scoring import (
    UNRELATED_PAIRS_PATH,
    classify,
    find_nearest_examples,
    represent,
    score_features,
)
from relkeep.fewshot.update import (
    encode_dataset,
    encode_pairs,
    find_known_pairs,
    initialize_store,
    update_store,
)
from relkeep.settings import Settings
from relkeep.stage import Method, stage
from relkeep.tables import Table


class ClozeSettings(Settings):
    layers: list[Annotated[int, Field(lt=0)]] = Field(default=[-3, -2], min_length=1)
    adapter: bool = True
    entities: bool = True
    adaptation: AdaptationSettings | None = AdaptationSettings()
    discriminant: LdaSettings = LdaSettings()


@stage("embed", writes="relations")
def embed_relation_names(encoder: Backbone, tokenizer: Tokenizer, relations: Table) -> Table:
    """Recompute the `name` embeddings, which `relkeep rename` cannot do without the encoder."""
    names = relations["relation"].to_list()
    return relations.with_columns(name=embed_labels(encoder.transformer, tokenizer, names))


METHOD = Method(
    settings=ClozeSettings,
    load=load_encoder,
    first_task=(
        attach_adapter,
        load_calibration,
        adapt,
        encode_dataset,
        embed_task,
        mark_entities,
        initialize_store,
    ),
    later_tasks=(encode_dataset, embed_task, mark_entities, update_store),
    keeps=("tokenizer", "encoder", "calibration", *ExampleStore.get_table_names()),
    prepare=(encode_pairs, embed),
    score=classify,
    represent=represent,
    editing=ExampleEditing(
        score_features=score_features,
        find_known_pairs=find_known_pairs,
        find_nearest_examples=find_nearest_examples,
        embed_relation_names=embed_relation_names,
    ),
    entity_recognition=EntityRecognition(embed=embed_words, decode=find_entities),
    abstention=Abstention(UNRELATED_PAIRS_PATH, score=score_features),
    pretraining=Pretraining(
        default_encoder=MODERN_BERT,
        benchmark_settings={"adapter": False, "entities": False},  # the adapter trains on FewRel
    ),
)
