"""The settings of pretraining. config/README.md explains each key."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from relkeep.settings import Settings


class EpisodeSettings(Settings):
    relations: PositiveInt = 6  # episodes per step, like the next
    entities: PositiveInt = 2
    assertions: PositiveInt = 48  # sentences per step
    ways: PositiveInt = 5
    queries: PositiveInt = 4  # sentences per relation
    entity_queries: PositiveInt = 12
    max_pairs: PositiveInt = 12  # per sentence
    max_tokens: PositiveInt = 80
    joined_fraction: float = Field(default=0.25, ge=0, le=1)
    relation_weights: dict[str, NonNegativeFloat] = {
        "redocred": 5,
        "fewrel": 3.5,
        "hyperred": 2,
        "knowledgenet": 1.5,
        "core": 1,
        "semeval": 1,
        "wetlab": 1,
        "materials": 1,
        "gum": 2,
        "patterns": 2,
    }
    entity_weights: dict[str, NonNegativeFloat] = {
        "fewnerd": 4,
        "redocred": 2,
        "gum": 2,
        "wetlab": 1,
        "materials": 1,
    }
    lexical_corpora: list[str] = ["gum", "patterns"]  # whose similar relations are paraphrases
    named_entity_corpora: list[str] = ["fewnerd", "redocred"]


class TrainingSettings(Settings):
    layers: PositiveInt = 16
    pair_layers: PositiveInt = 6
    frozen_layers: NonNegativeInt = 2
    rank: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    learning_rate_decay: float = Field(default=0.8, gt=0, le=1)  # per round
    round_steps: PositiveInt = 300
    max_rounds: PositiveInt = 8
    max_stale_rounds: PositiveInt = 3
    validation_sentences: PositiveInt = 250  # per data set
    validation_draws: PositiveInt = 3
    workers: NonNegativeInt = 2
    episodes: EpisodeSettings = EpisodeSettings()
