"""The shipped LoRA adapter on the real ModernBERT-base, if the Hugging Face cache has it."""

import pytest

from relkeep import Extractor, InputError
from relkeep.encoders.hub import MODERN_BERT, resolve_model_path


def test_shipped_adapter_classifies_pairs_and_finds_entities(sample):
    try:
        resolve_model_path(MODERN_BERT)
    except InputError:
        pytest.skip(f"{MODERN_BERT} is not in the Hugging Face cache; `make run` downloads it")
    record_groups = list(sample.values())[:4]
    train_records = [record for group in record_groups for record in group[:3]]
    test_records = [record for group in record_groups for record in group[3:8]]
    extractor = Extractor("cloze", MODERN_BERT).learn(train_records)
    assert extractor.evaluate(test_records)["accuracy"] >= 0.8  # chance is 0.25

    # Without the adapter's heads, cloze cannot find entities.
    text = "Mary Shelley was born in London."
    [record] = extractor.entities([{"text": text}])
    assert {"Mary Shelley", "London"} <= {text[slice(*span["pos"])] for span in record["entities"]}
