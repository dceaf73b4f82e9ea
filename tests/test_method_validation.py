"""An invalid method definition is rejected on construction, with the name of the invalid part."""

from dataclasses import replace

import pytest

from relkeep.classifier import Classifier, describe
from relkeep.errors import MethodDefinitionError
from relkeep.methods import cloze, finetune
from relkeep.stage import Bundle, stage
from relkeep.tables import Table


class MisspeltBundle(Bundle):
    def __init__(self, adapt_epoch: int) -> None: ...


def read_misspelt_input(model: Classifier, rowz: Table) -> Classifier: ...
def read_misspelt_optional_input(model: Classifier, old_modle: Classifier | None) -> Classifier: ...
def read_misspelt_bundle(bundle: MisspeltBundle) -> Classifier: ...
def read_unsaved_artifact(features: Table) -> Classifier: ...
def read_test_labels(test_labels: Table) -> Classifier: ...
def read_wrong_type(model: Table) -> Classifier: ...
def read_unannotated_input(model) -> Classifier: ...
def write_two_outputs(model: Classifier) -> tuple[Classifier, Table]: ...
def read_model(model: Classifier) -> Classifier: ...
def write_table(rows: Table) -> Table: ...
def read_task_input(descriptions: Table) -> Table: ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (read_misspelt_input, r"read_misspelt_input names 'rowz', .* is 'rows' meant\?"),
        (read_misspelt_optional_input, r"names 'old_modle', .* is 'old_model' meant\?"),
        (read_misspelt_bundle, r"names 'adapt_epoch', .* is 'adapt_epochs' meant\?"),
        (read_unsaved_artifact, "read_unsaved_artifact needs 'features', which may not exist"),
        (read_test_labels, "names 'test_labels'"),
        (read_wrong_type, "reads 'model' as a DataFrame, but it is a Classifier"),
        (read_unannotated_input, "unannotated_input does not annotate its parameter 'model'"),
        (write_two_outputs, "two_outputs writes model, but its return annotation has 2 values"),
    ],
)
def test_invalid_stage_is_rejected(function, message):
    later_tasks = (*finetune.METHOD.later_tasks, stage("adapt", writes="model")(function))
    with pytest.raises(MethodDefinitionError, match=message):
        replace(finetune.METHOD, later_tasks=later_tasks)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"keeps": ("tokenizer", "model", "typo")}, "keeps names 'typo', which no stage writes"),
        ({"keeps": ("model",)}, "encode needs 'tokenizer'"),
        ({"encoder_settings": ("other",)}, "encoder_settings names 'other'"),
        ({"first_task": (stage("adapt", writes="model")(read_model),)}, "needs 'model'"),
        ({"first_task": (describe,)}, "first_task holds .*describe.*, which lacks @stage"),
        ({"prepare": ()}, "prepare must write 'rows'"),
        ({"score": stage("score", writes="scores")(write_table)}, "'scores', as a Scores"),
        ({"score": stage("score", writes="scores")(read_task_input)}, "'descriptions'"),
        ({"editing": cloze.METHOD.editing}, "score_features names 'relations'"),
    ],
)
def test_invalid_field_is_rejected(changes, message):
    with pytest.raises(MethodDefinitionError, match=message):
        replace(finetune.METHOD, **changes)


@pytest.mark.parametrize(
    ("capability_name", "stage_name", "output_name"),
    [
        ("editing", "find_nearest_examples", "nearest"),
        ("entity_recognition", "decode", "entities"),
        ("abstention", "score", "scores"),
    ],
)
def test_capability_stage_must_write_its_output(capability_name, stage_name, output_name):
    wrong_stage = stage("classify", writes="other")(write_table)
    capability = replace(getattr(cloze.METHOD, capability_name), **{stage_name: wrong_stage})
    with pytest.raises(
        MethodDefinitionError, match=f"{capability_name} must write '{output_name}'"
    ):
        replace(cloze.METHOD, **{capability_name: capability})


def test_unknown_rule_is_rejected():
    with pytest.raises(MethodDefinitionError, match="names the rule 'adpat'"):
        stage("adpat", writes="model")(read_model)
