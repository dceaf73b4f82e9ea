"""`--entities` with each family of tokenizers and tagging schemes, and the limits on sentences."""

import re

import polars as pl
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import BertConfig, BertForTokenClassification, PreTrainedTokenizerFast

from relkeep.data.record import Document
from relkeep.model.ner import ENTITY_SCHEMA, add_entities, load_token_classifier

SENTENCE = "Mary Shelley left (London), for Rome."
EXPECTED = [("Mary Shelley", "PER"), ("London", "LOC"), ("Rome", "LOC")]
# The label of each word's first token, by its capital letter.
SCHEMES = {
    "IO": {"M": "PER", "S": "PER", "L": "LOC", "R": "LOC"},
    "BIO": {"M": "B-PER", "S": "I-PER", "L": "B-LOC", "R": "B-LOC"},
    "BIOES": {"M": "B-PER", "S": "E-PER", "L": "S-LOC", "R": "S-LOC"},
    "BILOU": {"M": "B-PER", "S": "L-PER", "L": "U-LOC", "R": "U-LOC"},
}


def build_tokenizer(family):
    """A token per character, except that a capital includes the space before it."""
    space = {"WordPiece": "", "BPE": "Ġ", "SentencePiece": "▁"}[family]
    characters = sorted(set(SENTENCE) - {" "})
    prefixed = [f"##{c}" for c in characters] if family == "WordPiece" else [space]
    tokens = ["[PAD]", "[UNK]", "[CLS]", *characters, *prefixed, *(space + c for c in "MSLR")]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    if family == "WordPiece":
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif family == "BPE":
        tokenizer = Tokenizer(models.BPE(vocabulary, [(space, c) for c in "MSLR"]))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    else:
        tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in vocabulary], 1))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 2)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]")


def save_classifier(directory, family, scheme):
    """Save a BERT without layers that looks up each token's label, and no model_max_length."""
    tokenizer = build_tokenizer(family)
    labels = ["O", *sorted(set(SCHEMES[scheme].values()))]
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=len(labels),
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=48,
        id2label=dict(enumerate(labels)),
    )
    model = BertForTokenClassification(config)
    model.classifier.weight.data = torch.eye(len(labels))
    for token, index in tokenizer.get_vocab().items():
        label = SCHEMES[scheme].get(token[-1], "O")
        model.bert.embeddings.word_embeddings.weight.data[index, labels.index(label)] = 10
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("family", ["WordPiece", "BPE", "SentencePiece"])
def test_classifier_returns_whole_names_in_short_and_long_texts(family, scheme, tmp_path):
    save_classifier(tmp_path, family, scheme)
    texts = [" ".join([SENTENCE] * 9), SENTENCE]
    entities = load_token_classifier(str(tmp_path))(pl.DataFrame({"text": texts}))
    for text in texts:
        rows = entities.filter(text=text).rows()
        actual = [(text[start:end], entity_type) for _, (start, end), entity_type in rows]
        assert actual == EXPECTED * text.count(".")


def recognize_capitalized_words(sentences):
    rows = [(t, m.span(), None) for t in sentences["text"] for m in re.finditer(r"[A-Z]\w*", t)]
    return pl.DataFrame(rows, ENTITY_SCHEMA, orient="row")


def test_cut_and_skipped_sentences_are_counted_per_stream(caplog):
    texts = ["Mira was born in Oslo; " * 200] * 2 + ["Al, " * 70 + "Bo. Cy met Di."] * 3
    inputs = [Document(text, [], needs_ner=True) for text in texts]
    documents = add_entities(inputs, recognize_capitalized_words)
    assert [len(document.entities) for document in documents] == [400, 400, 2, 2, 2]
    run_on_warning, dense_warning = caplog.messages
    assert "over 1024 bytes: 2" in run_on_warning
    assert "over 60 entities: 3" in dense_warning
