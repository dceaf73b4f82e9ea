"""The packed forward pass, against Transformers' own."""

import pytest
import torch
from transformers import AutoConfig, AutoModel

from relkeep.encoders.backbone import Backbone, SpecialTokens

SEQUENCES = [[5, 6, 7, 8, 9, 10], [11, 12], [13, 14, 15]]
POSITIONS = [[0, 5], [1, -1], [2, 2]]


@pytest.mark.parametrize("layers", [[-1], [-3, -2], [-1, -3], [-3]])
@pytest.mark.parametrize("model_type", ["bert", "roberta", "modernbert", "distilbert"])
def test_states_and_gradients_equal_unbatched_transformers(model_type, layers, monkeypatch):
    monkeypatch.setattr("relkeep.encoders.network.has_bfloat16", lambda: False)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    if model_type == "modernbert":  # with a window shorter than the rows
        sizes |= {"local_attention": 4, "pad_token_id": 0, "intermediate_size": 16}
    config = AutoConfig.for_model(model_type, vocab_size=20, initializer_range=0.2, **sizes)
    model = AutoModel.from_config(config).eval()
    backbone = Backbone(model, SpecialTokens([2], [3], config.pad_token_id, None))
    weights, embeddings = torch.randn(len(layers), 3, 2, 16), model.get_input_embeddings().weight

    def compute_reference_states(sequence, positions):
        token_types = (
            {}
            if model_type in ("modernbert", "distilbert")
            else {"token_type_ids": torch.arange(len(sequence) + 2)[None].clamp(max=3) // 3}
        )
        states = model(torch.tensor([[2, *sequence, 3]]), output_hidden_states=True, **token_types)
        return torch.stack(
            [states.hidden_states[i][0, torch.tensor(positions) + 1] for i in layers]
        )

    actual = backbone(SEQUENCES, POSITIONS, layers, second_starts=[2, 2, 2])
    expected = torch.stack(list(map(compute_reference_states, SEQUENCES, POSITIONS)), 1)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad((x * weights).sum(), embeddings) for x in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)
