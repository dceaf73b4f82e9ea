"""Entity recognition with a Transformers token classifier, for any tokenizer and tagging scheme."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import regex

from relkeep.encoders.hub import resolve_model_path
from relkeep.errors import InputError, get_first_line
from relkeep.text.spans import Span

BATCH_SIZE = 16  # sentences
MAX_WINDOW_TOKENS = 512
WINDOW_OVERLAP_FRACTION = 0.25
POSITION_OFFSET = 2  # RoBERTa's family reserves this many position embeddings

# BPE and SentencePiece tokenizers do not separate punctuation from words, so this pattern does.
WORD = regex.compile(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|\S", regex.V1)
LABEL = re.compile(r"(?:([BIESLU])(?:[-_]|$))?(.*)", re.S)  # IO, BIO, BIOES or BILOU
OUTSIDE_LABEL = "O"
FIRST_WORD_PREFIXES = {"B", "S", "U"}
LAST_WORD_PREFIXES = {"E", "L", "S", "U"}


class LabelledSpan(NamedTuple):
    span: Span
    label: str


@dataclass(frozen=True)
class TokenClassifier:
    model: Any
    tokenizer: Any

    @classmethod
    def load(cls, name: str) -> Self:
        """`name` is a hub name or a directory."""
        from transformers import AutoModelForTokenClassification, AutoTokenizer, logging

        from relkeep.encoders.network import get_device

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            path = resolve_model_path(name)
            model = AutoModelForTokenClassification.from_pretrained(path)
            tokenizer = AutoTokenizer.from_pretrained(path)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"--entities: cannot load {name!r}: {get_first_line(error)}") from None
        if not any("TokenClassification" in entry for entry in model.config.architectures or []):
            raise InputError(f"--entities: {name!r} is not a token classifier")
        if not tokenizer.is_fast:
            raise InputError(f"--entities: the tokenizer of {name!r} gives no character offsets")
        return cls(model.to(get_device()), tokenizer)

    def iter_entities(self, texts: Iterable[str]) -> Iterator[tuple[str, Span, str]]:
        """Yield the text, span and type of each entity."""
        sorted_texts = sorted(texts, key=len)  # minimises padding
        for start in range(0, len(sorted_texts), BATCH_SIZE):
            batch = sorted_texts[start : start + BATCH_SIZE]
            for text, tokens in zip(batch, self._label_tokens(batch), strict=True):
                for span, entity_type in decode_entities(label_words(text, tokens)):
                    yield text, span, entity_type

    def _label_tokens(self, texts: list[str]) -> list[list[LabelledSpan]]:
        """Label long texts in overlapping windows, each of which supplies half of an overlap."""
        import torch

        config = self.model.config
        max_length = min(MAX_WINDOW_TOKENS, self.tokenizer.model_max_length)
        if (position_count := getattr(config, "max_position_embeddings", 0)) > POSITION_OFFSET:
            max_length = min(max_length, position_count - POSITION_OFFSET)
        margin = int(max_length * WINDOW_OVERLAP_FRACTION) // 2
        windows = self.tokenizer(
            texts,
            max_length=max_length,
            stride=2 * margin,
            truncation=True,
            padding=True,
            return_overflowing_tokens=True,
            return_tensors="pt",
        )
        text_indices = windows.pop("overflow_to_sample_mapping").tolist()
        with torch.inference_mode():
            label_ids = self.model(**windows.to(self.model.device)).logits.argmax(-1).tolist()
        tokens_by_text: list[list[LabelledSpan]] = [[] for _ in texts]
        for text_index, window, ids in zip(text_indices, windows.encodings, label_ids, strict=True):
            window_tokens = [
                LabelledSpan(span, config.id2label[label_id])
                for span, label_id, sequence_id in zip(
                    window.offsets, ids, window.sequence_ids, strict=True
                )
                if sequence_id is not None
            ]
            tokens = tokens_by_text[text_index]
            trimmed_count = margin if tokens else 0
            tokens[len(tokens) - trimmed_count :] = window_tokens[trimmed_count:]
        return tokens_by_text


def label_words(text: str, tokens: list[LabelledSpan]) -> list[LabelledSpan]:
    """Give each word the label of its first token, which may be the preceding space alone."""
    words: list[LabelledSpan] = []
    token_index = previous_end = 0
    for word in WORD.finditer(text):
        while token_index < len(tokens) and tokens[token_index].span[1] <= previous_end:
            token_index += 1
        if token_index == len(tokens):
            break
        (token_start, _), label = tokens[token_index]
        if words and token_start < previous_end:  # the token began in the previous word
            words[-1] = words[-1]._replace(span=(words[-1].span[0], word.end()))
        elif token_start < word.end():  # otherwise the tokenizer dropped the word
            words.append(LabelledSpan(word.span(), label))
        previous_end = word.end()
    return words


def decode_entities(words: Iterable[LabelledSpan]) -> list[LabelledSpan]:
    """Join labelled words into entities, whose `label` is their type."""
    entities: list[LabelledSpan] = []
    open_type = None
    for span, label in words:
        if label == OUTSIDE_LABEL:
            open_type = None
            continue
        prefix, entity_type = LABEL.findall(label)[0]
        if entity_type == open_type and prefix not in FIRST_WORD_PREFIXES:
            span = (entities.pop().span[0], span[1])
        entities.append(LabelledSpan(span, entity_type))
        open_type = None if prefix in LAST_WORD_PREFIXES else entity_type
    return entities
