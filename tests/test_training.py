"""The training loop."""

import pytest
import torch
from conftest import ROOT
from torch import nn

from relkeep.learning.training import AdamSettings, run_training_loop


def make_scalar_module():
    return nn.ParameterList([torch.zeros(1)])


def test_module_learning_rates_override_the_default():
    """Under a constant gradient, each Adam step changes a weight by exactly its learning rate."""
    model = nn.ModuleList([make_scalar_module(), make_scalar_module()])
    external_module = make_scalar_module()
    weights = [*model.parameters(), *external_module]
    run_training_loop(
        model,
        range(3),
        lambda _: -sum(weights),
        AdamSettings(1, {model[1]: 0.1, external_module: 10}),
    )
    assert [weight.item() for weight in weights] == pytest.approx([3, 0.3, 30])
    assert not model.training


def test_linear_schedule_warms_up_for_a_tenth_of_the_steps_and_then_decays():
    model = make_scalar_module()
    weight_history = []

    def compute_loss(_step):
        weight_history.append(model[0].item())
        return -model[0]

    run_training_loop(model, range(20), compute_loss, AdamSettings(1, use_linear_schedule=True))
    step_sizes = torch.tensor([*weight_history, model[0].item()]).diff().tolist()
    assert step_sizes == pytest.approx([0.5, 1, *(n / 18 for n in range(18, 0, -1))], abs=1e-4)


def test_only_the_training_loop_builds_an_optimizer():
    files = [path.name for path in ROOT.glob("src/**/*.py") if "torch.optim" in path.read_text()]
    assert files == ["training.py"]
