"""Times cloze and span_pair beside release 0.4.2, and beside an encoder of GLiNER2's shape."""

import json
import logging
import os
import subprocess
import sys
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from real_text_modes import to_pair_records
from timing import extract_baseline_source, measure_seconds, report, run_module, write_jsonl
from transformers import AutoTokenizer, DebertaV2Config, DebertaV2Model

from relkeep.data.downloads import resolve_data_path
from relkeep.encoders.batching import batch_by_length
from relkeep.encoders.hub import MODERN_BERT, resolve_model_path
from relkeep.encoders.network import enable_autocast, get_device
from relkeep.fewshot.span_pair.corpora.sentence import Sentence
from relkeep.fewshot.span_pair.corpora.typesetting import detokenize
from relkeep.fewshot.span_pair.families import DATASETS, draw_support
from relkeep.text.sentences import split_sentences

DOCUMENT_COUNT = 30
SCHEMA_TOKENS = 40  # GLiNER2 reads the entity and relation names before each text
TIMER = """
import sys, time, relkeep
model = relkeep.Extractor.load(sys.argv[1])
model.predict([{"text": "Ann met Bob in Rome."}])
start_time = time.perf_counter()
model.extract(sys.argv[2])
print(time.perf_counter() - start_time)
"""


def time_loaded_model(model_directory: Path, path: Path) -> float:
    """Return the seconds of `extract`, without start-up."""
    command = [sys.executable, "-c", TIMER, str(model_directory), str(path)]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


@torch.no_grad()
def time_gliner2_shape(sentences: list[str]) -> float:
    """Time the forward pass alone of DeBERTa-v3-base, with random weights."""
    config = DebertaV2Config(
        hidden_size=768,
        num_hidden_layers=12,
        num_attention_heads=12,
        intermediate_size=3072,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
    )
    model = DebertaV2Model(config).to(get_device()).eval()
    tokenizer = AutoTokenizer.from_pretrained(resolve_model_path(MODERN_BERT))
    lengths = [len(ids) + SCHEMA_TOKENS for ids in tokenizer(sentences)["input_ids"]]

    def encode_all() -> None:
        for batch in batch_by_length(lengths):
            with enable_autocast():
                ids = torch.ones(len(batch), lengths[batch[-1]], dtype=torch.long)
                model(ids.to(get_device())).last_hidden_state.cpu()

    return measure_seconds(encode_all)


def main() -> None:
    logging.disable(logging.WARNING)
    train = DATASETS[0].read_split("train")
    texts = [train[index].to_json() | {"id": index} for index in draw_support(train, seed=100)]
    documents = json.loads(resolve_data_path("pinned:redocred/test_revised.json").read_bytes())
    articles = [
        detokenize(Sentence(" ".join(chain(*document["sents"])))).text
        for document in documents[:DOCUMENT_COUNT]
    ]
    sentences = [text[start:end] for text in articles for start, end in split_sentences(text)]
    label = f"{len(sentences)} sentences of Re-DocRED"
    with TemporaryDirectory() as name:
        directory = Path(name)
        annotated = write_jsonl(directory / "annotated.jsonl", texts)
        five_rows = write_jsonl(directory / "five.jsonl", to_pair_records(texts)[:5])
        corpus = write_jsonl(directory / "corpus.jsonl", [{"text": text} for text in articles])
        for release, source, method in (
            ("0.4.2", extract_baseline_source(), "cloze"),
            ("cloze", Path("src"), "cloze"),
            ("span_pair", Path("src"), "span_pair"),
        ):
            os.environ["PYTHONPATH"] = str(source.resolve())
            model = directory / release
            cost = run_module("relkeep", "learn", model, annotated, "--method", method)
            report(f"{release}: relkeep learn, a new model", cost.seconds)
            sentence_rate = len(sentences) / time_loaded_model(model, corpus)
            report(f"{release}: extract, {label}", sentence_rate, "a second")
            for command in ("learn", "predict"):
                seconds = measure_seconds(partial(run_module, "relkeep", command, model, five_rows))
                report(f"{release}: relkeep {command}, five rows", seconds)
    sentence_rate = len(sentences) / time_gliner2_shape(sentences)
    report(f"GLiNER2's shape: the encoder alone, {label}", sentence_rate, "a second")


if __name__ == "__main__":
    main()
