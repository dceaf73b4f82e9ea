"""Pretrains span_pair on a tiny encoder and the toy language of `make_annotated_texts`."""

from dataclasses import dataclass
from itertools import combinations
from unittest.mock import patch

import polars as pl
from helpers import make_annotated_texts

from relkeep.data.read import read_records
from relkeep.encoders.backbone import load_encoder
from relkeep.fewshot.span_pair.calibration_fitting import fitting
from relkeep.fewshot.span_pair.corpora.schema import RELATIONS_SCHEMA, SENTENCES_SCHEMA
from relkeep.fewshot.span_pair.pretraining import training
from relkeep.fewshot.span_pair.pretraining.sentences import tokenize_sentences
from relkeep.fewshot.span_pair.pretraining.settings import TrainingSettings

VERBS = ("founded", "married", "wrote", "born", "plays", "capital")
SETTINGS = {
    "layers": 3,
    "pair_layers": 2,
    "frozen_layers": 0,
    "rank": 8,
    "learning_rate": 0.01,
    "round_steps": 220,
    "max_rounds": 1,
    "validation_draws": 1,
    "workers": 0,
    "episodes": {
        "relations": 1,
        "entities": 1,
        "assertions": 12,
        "ways": 3,
        "queries": 3,
        "entity_queries": 2,
        "relation_weights": {"toy": 1},
        "entity_weights": {"toy": 1},
        "named_entity_corpora": ["toy"],
    },
}


def deny_first_link(text):
    """Insert "not" before the first verb of an annotated text."""
    entities = [text["entities"][0]]
    entities += [{"pos": [edge + 4 for edge in entity["pos"]]} for entity in text["entities"][1:]]
    return text | {"text": text["text"].replace(" ", " not ", 1), "entities": entities}


@dataclass(frozen=True)
class ToyDataset:
    family: str = "toy"

    def read_split(self, split):
        texts = make_annotated_texts(30, seed=50 + len(split))
        for entity in (entity for text in texts for entity in text["entities"]):
            entity["type"] = "letter"
        return list(read_records(texts))

    def read_descriptions(self):
        return {verb: verb for verb in VERBS[:3]}


def build_corpus():
    def build_row(corpus, text, is_denied=False):
        links = [{"head": k["h"], "tail": k["t"], "relation": k["relation"]} for k in text["links"]]
        return {
            "corpus": corpus,
            "text": text["text"],
            "spans": [entity["pos"] for entity in text["entities"]],
            "types": ["letter"] * 4,
            "is_exhaustive": True,
            "links": links[is_denied:],
            "unlinked": [p for p in combinations(range(4), 2) if p not in [(0, 1), (2, 3)]],
            "distractors": [],
            "unasserted": [[0, 1]] * is_denied,
        }

    texts = make_annotated_texts(300, seed=99, verbs=VERBS)
    rows = [build_row("toy", text) for text in texts]
    rows += [build_row("assertion", deny_first_link(text), is_denied=True) for text in texts]
    relations = [("toy", verb, False, [verb], [verb]) for verb in VERBS]
    return pl.DataFrame(rows, SENTENCES_SCHEMA), pl.DataFrame(
        relations, RELATIONS_SCHEMA, orient="row"
    )


def pretrain_weights(encoder, checkpoint_directory, **overrides):
    base, tokenizer = load_encoder(encoder)
    sentences, relations = build_corpus()
    tokenized = tokenize_sentences(sentences, tokenizer)
    settings = TrainingSettings.parse(SETTINGS | overrides)
    with patch.object(training, "DATASETS", [ToyDataset()]):
        return training.pretrain(
            base, tokenizer, tokenized, relations, settings, 0, checkpoint_directory
        )


def add_pretrained_weights(encoder_directory, checkpoint_directory):
    """Write the files with which span_pair accepts the encoder."""
    weights = pretrain_weights(str(encoder_directory), checkpoint_directory).float().eval()
    settings = fitting.CalibrationSettings(draws=2)
    with patch.object(fitting, "DATASETS", [ToyDataset()]):
        calibration = fitting.fit_calibration(
            *load_encoder(str(encoder_directory)), weights, settings
        )
    (encoder_directory / "relkeep").mkdir()
    weights.save(encoder_directory / "relkeep/weights.safetensors")
    calibration.save(encoder_directory / "relkeep/calibration.json")
