"""Other encoder architectures, tokenizers, hub caches and platforms."""

import errno
import json
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import write_records
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer, Tokenizer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from relkeep import Extractor, InputError
from relkeep.cli import main
from relkeep.data.dataset import read_labelled
from relkeep.encoders import hub, network, tokens
from relkeep.encoders.backbone import load_encoder
from relkeep.experiment import gpus
from relkeep.experiment.config import Experiment
from relkeep.experiment.reporting.report_params import get_published_encoder_name


@pytest.mark.parametrize(
    "tokenizer_type", [None, ByteLevelBPETokenizer, SentencePieceUnigramTokenizer]
)
def test_token_ids_match_the_backend_tokenizer(tokenizer_type, tokenizer, sample):
    records = read_labelled(
        *sample.values(),
        [{"text": "A poet (Keats) wrote it.", "h": "Keats", "t": "it", "relation": "r"}],
    )
    if tokenizer_type:
        trained = tokenizer_type()
        trained.train_from_iterator(records["text"].to_list(), vocab_size=600, show_progress=False)
        tokenizer = tokens.Tokenizer(Tokenizer.from_str(trained.to_str()), 128)
    rows = tokens.to_tokenized_pairs(tokens.encode(records, tokenizer))
    expected_ids = [
        tokenizer.backend.encode(" " + text, add_special_tokens=False).ids
        for text in records["text"]
    ]
    assert sum(
        row.tokens == ids for row, ids in zip(rows, expected_ids, strict=True)
    ) >= 0.97 * len(rows)
    assert tokenizer.add_prefix_space(rows[-1].get_mention("head")) == tokenizer([" Keats"])[0]


def save_encoder(model_type, directory, tiny_encoder, **sizes):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    tokenizer.save_pretrained(directory)
    AutoModel.from_config(
        AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **sizes)
    ).save_pretrained(directory)
    return str(directory)


def test_shared_layer_weights_stay_trainable(tmp_path, tiny_encoder):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    encoder, _ = load_encoder(save_encoder("albert", tmp_path, tiny_encoder, **sizes))
    assert len(encoder.freeze_lower_layers(0.5))


def test_encoder_decoder_model_is_rejected(tmp_path, tiny_encoder):
    with pytest.raises(InputError, match="has a decoder too"):
        load_encoder(save_encoder("t5", tmp_path, tiny_encoder, d_model=8, d_ff=8, num_layers=1))


@pytest.mark.parametrize("missing", [None, "tokenizer.json", "model-2.safetensors"])
def test_incomplete_hub_cache_is_downloaded_again(missing, tmp_path, monkeypatch):
    shards, downloads = {"a": "model-1.safetensors", "b": "model-2.safetensors"}, []
    for name in {
        "config.json",
        "tokenizer.json",
        "model.safetensors.index.json",
        *shards.values(),
    } - {missing}:
        (tmp_path / name).write_text(json.dumps({"weight_map": shards}))
    monkeypatch.setattr(
        "huggingface_hub.try_to_load_from_cache", lambda _, name, revision: str(tmp_path / name)
    )
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda *_, **__: downloads.append(1) or tmp_path
    )
    assert hub.resolve_model_path("some/encoder") == tmp_path and len(downloads) == bool(missing)


@pytest.fixture
def hub_snapshots(tmp_path, tiny_encoder, monkeypatch):
    """A hub cache with two commits of BERT: the pinned one, and another that is tagged v2."""
    repository = tmp_path / "hub" / f"models--{hub.BERT.replace('/', '--')}"
    commits = [hub.PINNED_REVISIONS[hub.BERT], "f" * 40]
    snapshots = [shutil.copytree(tiny_encoder, repository / "snapshots" / c) for c in commits]
    (repository / "refs").mkdir()
    for reference in ("main", "v2"):
        (repository / "refs" / reference).write_text(commits[1])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return snapshots


def test_revision_selects_the_snapshot_and_the_default_is_pinned(hub_snapshots):
    pinned, latest = hub_snapshots
    names = [hub.BERT, f"{hub.BERT}@{pinned.name}", f"{hub.BERT}@v2", f"{hub.BERT}@{latest.name}"]
    assert [hub.resolve_model_path(name) for name in names] == [pinned, pinned, latest, latest]
    assert [hub.get_display_name(name) for name in names] == [hub.BERT, hub.BERT, *names[2:]]
    assert [hub.get_encoder_fingerprint(name) for name in names] == [names[1], *names[1:]]
    assert {get_published_encoder_name(name) for name in names} == {"bert-base-uncased"}
    with pytest.raises(InputError, match="could not be downloaded"):
        hub.resolve_model_path(f"{hub.BERT}@v3")


def test_learn_rejects_another_revision_of_the_saved_encoder(hub_snapshots, tasks, tmp_path):
    def learn(encoder, task):
        task_path = write_records(tmp_path / "task.jsonl", task)
        main(["learn", str(tmp_path / "model"), str(task_path), "--encoder", encoder])

    learn(hub.BERT, tasks[0])
    learn(f"{hub.BERT}@{hub_snapshots[0].name}", tasks[1])
    with pytest.raises(SystemExit):
        learn(f"{hub.BERT}@v2", tasks[2])
    assert Extractor.load(tmp_path / "model").manifest.tasks == 2


def test_save_works_without_flock(saved_model_directory, tasks, monkeypatch):
    def raise_not_implemented(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", raise_not_implemented)
    Extractor.load(saved_model_directory).learn(tasks[1]).save(saved_model_directory)
    assert len(Extractor.load(saved_model_directory).relations) == 4


def test_unusable_gpu_falls_back_to_cpu_with_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert network.get_device.__wrapped__().type == "cpu"
    assert caplog.text.count("the GPU cannot be used") == 1


def test_mig_devices_are_assigned_without_initializing_cuda(tmp_path, monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE_DEVICES_ENV_VAR, "MIG-a,MIG-b")
    monkeypatch.setattr(gpus, "count_gpus", pytest.fail)
    assert [gpus.assign_gpu(tmp_path) for _ in range(2)] == ["MIG-a", "MIG-b"]


def test_on_macos_no_process_has_both_faiss_and_torch(tiny_encoder, tasks):
    code = (
        "import sys, relkeep, relkeep.utils.neighbors as n; n.RUN_FAISS_IN_SUBPROCESS = True;"
        f"model = relkeep.Extractor('sckd', {tiny_encoder!r}, adapt_epochs=0, consolidation=dict(task_epochs=0, memory_epochs=0));"
        f"print(len(model.learn({tasks[0]}).learn({tasks[1]}).relations), 'faiss' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "4 False\n"


def test_experiment_name_and_duplicate_run_names(tmp_path):
    config, file = (
        {"data": {"benchmark": "fewrel"}, "runs": {"sckd": None}},
        tmp_path / "my exp.yaml",
    )
    assert [
        Experiment.parse(config | overrides, file).name for overrides in ({}, {"name": 2024})
    ] == [
        "my exp",
        "2024",
    ]
    file.write_text("runs:\n  sckd:\n  sckd: {memory_size: 2}\n")
    with pytest.raises(InputError, match="line 3: 'sckd' occurs twice"):
        Experiment.parse(config, file)
