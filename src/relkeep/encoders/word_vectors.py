"""Reads pretrained word vectors as an embedding matrix and a word-level tokenizer."""

from pathlib import Path

import numpy as np
import tokenizers
import torch
from torch import Tensor

from relkeep.encoders.tokens import MAX_LENGTH, Tokenizer
from relkeep.errors import InputError
from relkeep.tables import Array
from relkeep.text.files import iter_lines

UNKNOWN_TOKEN = "<unknown word>"


def read_word_vectors(path: Path) -> tuple[Tensor, Tokenizer]:
    """Read GloVe's text format. Words are lowercased, and unknown ones share a random row 0."""
    try:
        vectors = _parse_vectors(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    vocabulary = {word: index for index, word in enumerate([UNKNOWN_TOKEN, *vectors])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, UNKNOWN_TOKEN))
    backend.normalizer = tokenizers.normalizers.Lowercase()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    matrix = torch.from_numpy(np.stack(list(vectors.values())))
    dimension = matrix.shape[1]
    unknown_vector = (torch.randn(1, dimension) / dimension**0.5).half()
    return torch.cat([unknown_vector, matrix]), Tokenizer(backend, MAX_LENGTH)


def _parse_vectors(path: Path) -> dict[str, Array]:
    """Return the first vector of each lowercased word."""
    vectors: dict[str, Array] = {}
    dimension = 0
    for line_number, line in enumerate(iter_lines(path, "utf-8"), 1):
        space_count = line.strip().count(" ")
        if not line.strip() or (not dimension and space_count < 2):
            continue  # an empty line, or word2vec's header
        dimension = dimension or space_count
        word, *values = line.rstrip().rsplit(" ", dimension)
        if word.lower() not in vectors:
            try:
                vectors[word.lower()] = np.array(values, np.float16).reshape(dimension)
            except ValueError:
                raise InputError(
                    f"line {line_number}: expected a word and {dimension} numbers"
                ) from None
    if not vectors:
        raise InputError("no word vectors in GloVe's text format")
    return vectors
