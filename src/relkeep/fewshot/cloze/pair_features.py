"""A pair's features: the hidden states at the masks of `<text> <head> is [MASK] [MASK] <tail>.`"""

from collections.abc import Sequence
from functools import partial

import polars as pl
import torch
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.backbone import Backbone
from relkeep.encoders.batching import batch_by_length, infer
from relkeep.encoders.network import get_device
from relkeep.encoders.tokens import TokenizedPair, Tokenizer, to_tokenized_pairs
from relkeep.errors import InputError
from relkeep.fewshot.cloze.encoder import ClozeEncoder
from relkeep.fewshot.cloze.prompt_packing import MASK_COUNT, PromptTemplate, pack_prompts
from relkeep.fewshot.relation_names import build_name_table, embed_labels
from relkeep.stage import stage
from relkeep.tables import Array, Table
from relkeep.utils.progress import track_progress


def build_template(encoder: Backbone, tokenizer: Tokenizer) -> PromptTemplate:
    before, after, _, mask = encoder.special_tokens
    if mask is None:
        raise InputError("cloze needs an encoder with a mask token, such as BERT")
    verb, period = tokenizer([" is", "."])
    return PromptTemplate(before, after, verb, mask, period)


def compute_mask_states(
    encoder: Backbone, tokenizer: Tokenizer, layers: Sequence[int], rows: Sequence[TokenizedPair]
) -> Tensor:
    """Encode one prompt per row, and average its L2-normalized `layers`: [row, mask, hidden]."""
    template = build_template(encoder, tokenizer)
    sequences = []
    mask_positions = []
    for row in rows:
        head = tokenizer.add_prefix_space(row.get_mention("head"))
        tail = tokenizer.add_prefix_space(row.get_mention("tail"))
        prefix = row.tokens + head + template.verb
        sequences.append(prefix + [template.mask] * MASK_COUNT + tail + template.period)
        mask_positions.append(range(len(prefix), len(prefix) + MASK_COUNT))
    states = encoder.forward(sequences, mask_positions, encoder.clamp_layers(layers))
    return F.normalize(states, dim=-1).mean(0)


@torch.no_grad()
def encode_pairs_jointly(
    encoder: ClozeEncoder, tokenizer: Tokenizer, layers: list[int], rows: Sequence[TokenizedPair]
) -> Tensor:
    """Encode the pairs of each sentence in one packed prompt: [row, mask, hidden].

    Equal rows are encoded once: the attention mask identifies a pair by its spans, so duplicates
    would attend to each other's masks.
    """
    assert encoder.adapter_heads
    template = build_template(encoder, tokenizer)
    unique_rows = {str(row): row for row in rows}
    prompts, row_indices = pack_prompts(list(unique_rows.values()))
    states = torch.empty(len(unique_rows), MASK_COUNT, encoder.hidden_size, device=get_device())
    batches = batch_by_length([prompt.length for prompt in prompts])
    for batch in track_progress(batches, "encoding"):
        batch_prompts = [prompts[index] for index in batch]
        output = encoder.adapter_heads.encode(encoder.transformer, template, batch_prompts, layers)
        states[[row_index for index in batch for row_index in row_indices[index]]] = output.pairs
    unique_indices = {key: index for index, key in enumerate(unique_rows)}
    return states[[unique_indices[str(row)] for row in rows]]


@stage("embed", writes="rows")
@torch.no_grad()
def embed(encoder: ClozeEncoder, tokenizer: Tokenizer, rows: Table, layers: list[int]) -> Table:
    """Add each row's `vector`, and the adapter's `link` logit, which is null without an adapter."""
    pairs = to_tokenized_pairs(rows)
    link_logits: pl.Expr | Array = pl.lit(None, pl.Float32)
    if encoder.adapter_heads:
        features = encode_pairs_jointly(encoder, tokenizer, layers, pairs)
        link_logits = encoder.adapter_heads.compute_link_logits(features).cpu().numpy()
    else:
        features = infer(partial(compute_mask_states, encoder, tokenizer, layers), pairs)
    return rows.with_columns(
        vector=pl.Series(features.cpu().numpy()),
        link=link_logits,
        assertion=pl.lit(None, pl.Float32),
    )


@stage("embed", writes="rows, names")
def embed_task(
    encoder: ClozeEncoder,
    tokenizer: Tokenizer,
    rows: Table,
    descriptions: Table,
    symmetric: Table | None,
    layers: list[int],
) -> tuple[Table, Table]:
    """Embed a task's rows, and the names and descriptions of the relations that it mentions."""
    names = build_name_table(encoder.transformer, tokenizer, rows, descriptions, symmetric)
    names = names.with_columns(
        description=embed_labels(encoder.transformer, tokenizer, names["text"].to_list()),
        zero_shot=False,
        assertion=pl.lit(None, pl.Float32),
    )
    embedded_rows = embed(encoder, tokenizer, rows, layers)
    return embedded_rows.with_columns(adapted=encoder.is_fine_tuned), names
