"""Fixtures shared by all tests: sample data, and tiny encoders that need no download."""

import json
import os
import random
import re
import shutil
import string
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
if not os.environ.get("RELKEEP_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ.pop("RELKEEP_DATA", None)
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sample():
    """The bundled records, grouped by relation."""
    records_by_relation = {}
    for line in (ROOT / "resources/sample/records.jsonl").read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        records_by_relation.setdefault(record["relation"], []).append(record)
    return records_by_relation


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, sample):
    """The directory of a randomly initialised 3-layer BERT with the sample's vocabulary."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    text = " ".join(record["text"] for records in sample.values() for record in records).lower()
    characters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    tokens += [f"##{character}" for character in characters]
    tokens += sorted(set(re.findall("[a-z]{2,}", text)))
    directory = tmp_path_factory.mktemp("encoders") / "tiny"
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.2,
    )
    BertModel(config).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def backbone_and_tokenizer(tiny_encoder):
    from relkeep.encoders.backbone import load_encoder

    return load_encoder(tiny_encoder)


@pytest.fixture(scope="session")
def tokenizer(backbone_and_tokenizer):
    return backbone_and_tokenizer[1]


@pytest.fixture(scope="session")
def word_vectors(tmp_path_factory, tokenizer):
    """The path of random 16-dimensional word embeddings in GloVe's text format."""
    rng = random.Random(0)
    words = sorted(tokenizer.backend.get_vocab())
    lines = [" ".join([word, *(f"{rng.gauss():.3f}" for _ in range(16))]) for word in words]
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("\n".join(lines))
    return str(path)


@pytest.fixture(scope="session")
def tasks(sample):
    """Three 2-way 5-shot tasks."""
    record_groups = list(sample.values())
    return [record_groups[index][:5] + record_groups[index + 1][:5] for index in (0, 2, 4)]


@pytest.fixture(scope="session")
def unseen(sample):
    """One record of each relation, none of which is in `tasks`."""
    return [records[-1] for records in sample.values()]


@pytest.fixture
def saved_model_directory(tmp_path, tiny_encoder, tasks):
    """A cloze model that was trained on `tasks[0]`."""
    from relkeep import Extractor

    Extractor("cloze", tiny_encoder).learn(tasks[0]).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def splits(tmp_path):
    """A benchmark directory in Qin and Joty's layout: relation n of 8 is in cluster n - 1."""
    (tmp_path / "relation_name.txt").write_text("\n".join(f"r{n}" for n in range(1, 9)))
    np.save(tmp_path / "rel_index.npy", np.arange(8, 0, -1))
    for shots in (5, 10):
        directory = tmp_path / f"CFRLdata_10_100_10_{shots}"
        directory.mkdir()
        np.save(directory / "rel_cluster_label_0.npy", np.arange(7, -1, -1))
        for split in ("train", "test"):
            first_word = "fresh" if (shots, split) == (10, "test") else split
            lines = [
                f"{n}\t1 {n}\t{first_word} new york {n}\tnew york\t1 2\t{n}\t3\tH\tT\n"
                for n in range(1, 9)
            ]
            (directory / f"{split}_0.txt").write_text("".join(lines))
    return tmp_path


@pytest.fixture(scope="session")
def make_keyword_records():
    """A factory of records whose label one keyword determines, which a random encoder can learn.

    It returns `count` records for each index in `relations`, with `noise` random extra words.
    """
    labels = "uvwxyz"  # unrelated to the keywords, so that label embeddings do not help
    keywords = ["founded", "married", "wrote", "born", "capital", "plays"]

    def make_records(relations, count, seed=0, noise=1):
        rng = random.Random(seed)
        records = []
        for index in relations:
            for _ in range(count):
                text = " ".join(rng.choices("abcde", k=2 + noise) + 3 * [keywords[index]])
                spans = {"h": {"pos": [0, 1]}, "t": {"pos": [2, 3]}}
                records.append({"text": text, **spans, "relation": labels[index]})
        return records

    return make_records


@pytest.fixture(scope="session")
def tiny_modern(tmp_path_factory, tiny_encoder):
    """The directory of a randomly initialised ModernBERT with `tiny_encoder`'s tokenizer."""
    import torch
    from transformers import AutoTokenizer, ModernBertConfig, ModernBertModel

    directory = tmp_path_factory.mktemp("modern")
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    tokenizer.save_pretrained(directory)
    special_token_ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    torch.manual_seed(0)
    config = ModernBertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        local_attention=16,
        initializer_range=0.2,
        **special_token_ids,
    )
    ModernBertModel(config).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def tiny_adapter(tmp_path_factory, tiny_modern):
    """The path of a LoRA adapter for `tiny_modern`, pretrained on `make_annotated_texts`."""
    import polars as pl
    from helpers import make_annotated_texts

    from relkeep.encoders.backbone import load_encoder
    from relkeep.fewshot.cloze.pretraining.sentence import Sentence
    from relkeep.fewshot.cloze.pretraining.training import Training, pretrain

    rows = []
    for record in make_annotated_texts(200, seed=99):
        text = record["text"]
        word_indices = [text.count(" ", 0, entity["pos"][0]) for entity in record["entities"]]
        spans = [(index, index + 1) for index in word_indices]
        sentence = Sentence(text.split(), spans, ["PER"] * len(spans))
        sentence.pairs = {pair: [] for pair in permutations(range(len(spans)), 2)}
        for link in record["links"]:
            sentence.label(link["h"], link["t"], [link["relation"]])
        rows.append(sentence.as_row(typeset=False))
    training = Training(epochs=16, batch_size=16, rate=0.01, lowest_layer=0)
    path = tmp_path_factory.mktemp("adapter") / "adapter.safetensors"
    pretrain(*load_encoder(tiny_modern), pl.DataFrame(rows), training, 0).save(path)
    return path


@pytest.fixture
def make_adapter_extractor(tiny_modern, tiny_adapter, monkeypatch):
    """A factory of cloze extractors that use `tiny_adapter` as the shipped adapter."""
    from relkeep import Extractor

    monkeypatch.setattr("relkeep.fewshot.cloze.adaptation.ADAPTER_PATH", tiny_adapter)
    return partial(Extractor, "cloze", tiny_modern)


@pytest.fixture(scope="session")
def tiny_pretrained(tmp_path_factory, tiny_modern):
    """A copy of `tiny_modern` with span_pair weights, pretrained on `make_annotated_texts`."""
    from tiny_pretraining import add_pretrained_weights

    directory = shutil.copytree(tiny_modern, tmp_path_factory.mktemp("pretrained") / "encoder")
    add_pretrained_weights(directory, tmp_path_factory.mktemp("checkpoints"))
    return str(directory)


@pytest.fixture
def make_span_pair(tiny_pretrained):
    """A factory of untrained span_pair extractors on `tiny_pretrained`."""
    from relkeep import Extractor

    return partial(Extractor, "span_pair", tiny_pretrained)


@pytest.fixture
def method_encoder(method, request):
    """A tiny encoder that the test's parameter `method` accepts."""
    return request.getfixturevalue("tiny_pretrained" if method == "span_pair" else "tiny_encoder")
