"""Word features for entity recognition."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional as F

from relkeep.encoders.batching import batch_by_length
from relkeep.encoders.tokens import Tokenizer, encode, tokenize_with_spans
from relkeep.fewshot.cloze.adapter_heads import BOUNDARY_TAGS, ENTITY_TYPES
from relkeep.fewshot.cloze.encoder import ClozeEncoder
from relkeep.fewshot.cloze.pair_features import build_template
from relkeep.fewshot.cloze.prompt_packing import PackedPrompt
from relkeep.fewshot.label_log import add_pair_keys
from relkeep.fewshot.ner_examples import group_entities_by_sentence, select_word_examples
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.utils.progress import track_progress

# A possessive 's, one CJK character, a run of letters and combining marks, or any other character.
WORD_PATTERN = re.compile(
    r"['\u2019]s\b|[\u2e80-\u9fff]|(?:[^\W\u2e80-\u9fff]|[\u0300-\u036f\u0900-\u0dff]){1,40}|\S"
)
DEFAULT_PRIOR_LOGIT = -2.0  # without an adapter


@stage("embed", writes="words")
@torch.no_grad()
def embed_words(
    encoder: ClozeEncoder, tokenizer: Tokenizer, rows: Table, layers: list[int]
) -> Table:
    """Return a row per word of each `text`, with its character `span` and its `vector`.

    `prior` has the adapter's logits of BOUNDARY_TAGS, and `kind` its most probable entity type.
    """
    texts = rows["text"].to_list()
    word_spans = [[match.span() for match in WORD_PATTERN.finditer(text)] for text in texts]
    chunk_size = 2 * tokenizer.max_length
    chunks = []
    token_indices = []  # of each word's first and last token, within the concatenated texts
    offset = 0
    for ids, spans in tokenize_with_spans(list(zip(texts, word_spans, strict=True)), tokenizer):
        ids = ids or encoder.special_tokens.before
        chunks += [ids[start : start + chunk_size] for start in range(0, len(ids), chunk_size)]
        for start, end in spans:
            token_indices.append(np.clip([start, max(start, end - 1)], 0, len(ids) - 1) + offset)
        offset += len(ids)
    token_states = _compute_token_states(encoder, tokenizer, chunks, layers)
    states = token_states[torch.tensor(np.array(token_indices))]  # [word, 2, hidden]

    prior_logits = torch.full((len(states), len(BOUNDARY_TAGS)), DEFAULT_PRIOR_LOGIT)
    entity_types: Sequence[str | None] = [None] * len(states)
    if encoder.adapter_heads:
        first_logits, last_logits = encoder.adapter_heads.tagger(states).cpu().unbind(1)
        mean_logits = (first_logits + last_logits) / 2
        prior_logits = torch.stack([first_logits[:, 0], last_logits[:, 1], mean_logits[:, 2]], 1)
        type_indices = mean_logits[:, len(BOUNDARY_TAGS) :].argmax(1).tolist()
        entity_types = [ENTITY_TYPES[index] for index in type_indices]
    text_indices = np.repeat(range(len(texts)), [len(spans) for spans in word_spans])
    return pl.DataFrame(
        {
            "text": rows["text"].gather(text_indices),
            "span": np.array([span for spans in word_spans for span in spans]),
            "vector": states.mean(1).half().cpu().numpy(),
            "prior": prior_logits.numpy(),
            "kind": pl.Series(entity_types, dtype=pl.String),
        }
    )


def _compute_token_states(
    encoder: ClozeEncoder, tokenizer: Tokenizer, chunks: Sequence[list[int]], layers: list[int]
) -> Tensor:
    """Return the concatenated hidden states of all `chunks`, without special tokens."""
    template = build_template(encoder, tokenizer)
    prefix_length = len(template.before)
    special_count = prefix_length + len(template.after)
    states_by_chunk: dict[int, Tensor] = {}
    for batch in track_progress(batch_by_length([len(chunk) for chunk in chunks]), "encoding"):
        sequences = [chunks[index] for index in batch]
        if encoder.adapter_heads:
            prompts = [PackedPrompt(sequence, []) for sequence in sequences]
            output = encoder.adapter_heads.encode(encoder.transformer, template, prompts, layers)
            lengths = [len(sequence) + special_count for sequence in sequences]
            batch_states = [states[prefix_length:] for states in output.words.split(lengths)]
        else:
            positions = [range(max(map(len, sequences)))] * len(batch)
            layer_states = encoder.forward(sequences, positions, encoder.clamp_layers(layers))
            batch_states = list(F.normalize(layer_states, dim=-1).mean(0))
        for index, states in zip(batch, batch_states, strict=True):
            states_by_chunk[index] = states[: len(chunks[index])]
    return torch.cat([states_by_chunk[index] for index in range(len(chunks))])


@stage("embed", writes="marks", optional=True)
def mark_entities(
    encoder: ClozeEncoder,
    tokenizer: Tokenizer,
    records: Table,
    examined: Table | None,
    layers: list[int],
    entities: bool,
) -> Table:
    """Select a task's word examples for entity recognition. `entities` enables this stage."""
    pairs = records if examined is None else pl.concat([records, examined], how="diagonal")
    keys = add_pair_keys(encode(pairs, tokenizer))["key"]
    sentences = group_entities_by_sentence(pairs.with_columns(keys))
    texts = sentences[["text"]].unique(maintain_order=True)
    return select_word_examples(sentences, embed_words(encoder, tokenizer, texts, layers))
