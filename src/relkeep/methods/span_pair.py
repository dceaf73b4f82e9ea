"""span_pair: kernel ridge regression on the span and pair vectors of a pretrained encoder.

The encoder reads a sentence once, and never trains on a user's data. A task only adds examples and
descriptions to the store.
"""

from relkeep.capabilities import EntityRecognition, ExampleEditing, Pretraining
from relkeep.encoders.hub import MODERN_BERT
from relkeep.fewshot.example_store import ExampleStore
from relkeep.fewshot.span_pair.entity_examples import select_span_examples
from relkeep.fewshot.span_pair.entity_recognition import find_entities
from relkeep.fewshot.span_pair.loading import load_pretrained
from relkeep.fewshot.span_pair.pair_features import embed, embed_relation_names, embed_task
from relkeep.fewshot.span_pair.scoring import (
    find_nearest_examples,
    represent,
    score,
    score_features,
)
from relkeep.fewshot.span_pair.span_features import embed_spans
from relkeep.fewshot.update import (
    encode_dataset,
    encode_pairs,
    find_known_pairs,
    initialize_store,
    update_store,
)
from relkeep.settings import Settings
from relkeep.stage import Method


class SpanPairSettings(Settings):
    """There are none: pretraining has fitted every parameter."""


METHOD = Method(
    settings=SpanPairSettings,
    load=load_pretrained,
    first_task=(
        encode_dataset,
        embed_task,
        select_span_examples,
        initialize_store,
    ),
    later_tasks=(encode_dataset, embed_task, select_span_examples, update_store),
    keeps=("tokenizer", "encoder", "calibration", *ExampleStore.get_table_names()),
    prepare=(encode_pairs, embed),
    score=score,
    represent=represent,
    editing=ExampleEditing(
        score_features=score_features,
        find_known_pairs=find_known_pairs,
        find_nearest_examples=find_nearest_examples,
        embed_relation_names=embed_relation_names,
        supports_zero_shot=True,
    ),
    entity_recognition=EntityRecognition(embed=embed_spans, decode=find_entities),
    pretraining=Pretraining(default_encoder=MODERN_BERT, has_seen_benchmarks=True),
)
