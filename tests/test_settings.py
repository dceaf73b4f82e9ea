import pytest
from pydantic import Field

from relkeep import InputError
from relkeep.settings import Settings


class OptimizerSettings(Settings):
    learning_rate: float = Field(0.1, alias="rate")
    batch_size: int = 4


class RunSettings(Settings):
    threshold: float = 0.5
    optimizer_settings: OptimizerSettings = Field(OptimizerSettings(rate=0.2), alias="optimizer")
    schedule: list[OptimizerSettings] | None = None


@pytest.mark.parametrize(
    ("raw_settings", "dotted_key", "hint"),
    [
        ({"treshold": 1}, "treshold", "did you mean 'threshold'?"),
        ({"optimiser": {}}, "optimiser", "did you mean 'optimizer'?"),
        ({"optimizer": {"batch": 1}}, "optimizer.batch", "did you mean 'batch_size'?"),
        ({"optimizer": {"rte": 1}}, "optimizer.rte", "did you mean 'rate'?"),
        ({"optimizer": {"learning_rate": 1}}, "optimizer.learning_rate", "did you mean 'rate'?"),
        ({"schedule": [{"rates": 1}]}, "schedule.0.rates", "did you mean 'rate'?"),
        ({"batch_size": 1}, "batch_size", "did you mean 'optimizer.batch_size'?"),
        ({"encodr": "bert"}, "encodr", "did you mean 'encoder'?"),
        ({"xyz": 1}, "xyz", "valid keys: encoder, optimizer, schedule, threshold"),
        ({"optimizer": {"encodr": 1}}, "optimizer.encodr", "valid keys: batch_size, rate"),
    ],
)
def test_unknown_key_error_names_the_nearest_valid_key(raw_settings, dotted_key, hint):
    with pytest.raises(InputError) as error:
        RunSettings.parse(raw_settings, "runs", "mine", sibling_keys=["encoder"])
    assert str(error.value) == f"runs.mine.{dotted_key}: unknown key ({hint})"


def test_partial_aliased_group_keeps_the_field_default():
    settings = RunSettings.parse({"optimizer": {"batch_size": 8}})
    assert settings.model_dump()["optimizer"] == {"rate": 0.2, "batch_size": 8}
