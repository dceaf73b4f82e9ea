"""Input from pandas, Polars, NumPy, spaCy and Transformers objects."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from relkeep import Extractor, InputError
from relkeep.data.read import read_records

TEXT = "Lennon wrote Imagine."


@pytest.mark.parametrize("library", [pd, pl])
def test_frame_input_gives_frame_output_equal_to_list_output(
    library, saved_model_directory, tasks, unseen
):
    model = Extractor.load(saved_model_directory).learn(library.DataFrame(tasks[1]))
    list_model = Extractor.load(saved_model_directory).learn(tasks[1])
    inputs = library.DataFrame([record | {"id": index} for index, record in enumerate(unseen)])
    predictions = model.predict(inputs)
    assert type(predictions) is library.DataFrame
    assert list(predictions["id"]) == list(range(len(unseen)))
    expected_scores = [prediction["score"] for prediction in list_model.predict(unseen)]
    assert list(predictions["score"]) == expected_scores
    assert list(model.predict(predictions)["score"]) == expected_scores
    assert "relation" in model.predict(library.DataFrame(unseen).head(0)).columns


@pytest.mark.parametrize(
    "entity",
    [
        np.array([13, 20]),
        {"pos": np.array([13, 20])},
        {"start": 13, "end": 20, "label": "WORK", "text": "Imagine"},
        {
            "start": np.int64(13),
            "end": 20,
            "entity_group": "WORK",
            "word": "imagine",
            "score": np.float32(1),
        },
        (13, 20, "WORK"),
    ],
)
def test_third_party_entity_representations_are_parsed(entity):
    pair, document = read_records(
        [{"text": TEXT, "h": entity, "t": "Lennon"}, {"text": TEXT, "ents": [entity]}]
    )
    assert [pair.head] == document.entities == [(13, 20)]
    assert document.details[13, 20] == ({"type": "WORK"} if "WORK" in str(entity) else {})


def test_missing_label_or_file_raises_input_error(saved_model_directory):
    frame = pd.DataFrame(
        {"text": TEXT, "head": "Imagine", "tail": "Lennon", "relation": [7, np.nan]}
    )
    assert [record.relation for record in read_records(frame)] == ["7", None]
    with pytest.raises(InputError, match="item 2: the pair has no relation label"):
        Extractor.load(saved_model_directory).learn(frame)
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        Extractor.load(saved_model_directory).predict("absent.csv")
