"""Atomic saving and verified loading of model directories."""

import json
import os
from pathlib import Path

import pytest
from helpers import write_records

from relkeep import Extractor, InputError
from relkeep.model import storage


def test_save_rejects_a_concurrent_update(saved_model_directory, tasks):
    first, second = Extractor.load(saved_model_directory), Extractor.load(saved_model_directory)
    first.learn(tasks[1]).save(saved_model_directory)
    with pytest.raises(InputError, match="updated since"):
        second.learn(tasks[2]).save(saved_model_directory)
    assert Extractor.load(saved_model_directory).relations == first.relations
    second.save(saved_model_directory, overwrite=True)
    assert Extractor.load(saved_model_directory).relations == second.relations


@pytest.mark.parametrize("exists", [True, False])
def test_interrupted_save_is_atomic(saved_model_directory, tasks, monkeypatch, exists):
    directory = saved_model_directory if exists else saved_model_directory.with_name("new")
    extractor = Extractor.load(saved_model_directory).learn(tasks[1])
    replace = os.replace
    for rename_limit in range(20):
        steps = iter(range(rename_limit))

        def replace_until_limit(*paths, steps=steps):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            replace(*paths)

        monkeypatch.setattr(os, "replace", replace_until_limit)
        try:
            extractor.save(directory)
            break
        except KeyboardInterrupt:
            assert (
                len(Extractor.load(directory).relations) == 2
                if exists
                else not storage.read_manifest_if_exists(directory)
            )
    assert rename_limit > 1
    assert len(Extractor.load(directory).relations) == 4
    assert {path.name for path in directory.iterdir()} == {
        "model.json",
        *extractor.manifest.files.values(),
    }


def test_load_rejects_any_truncated_file(saved_model_directory):
    for path in saved_model_directory.iterdir():
        content = path.read_bytes()
        path.write_bytes(content[:-20])
        with pytest.raises(InputError, match="is damaged"):
            Extractor.load(saved_model_directory)
        path.write_bytes(content)


def test_load_rejects_a_newer_format(saved_model_directory):
    (saved_model_directory / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        Extractor.load(saved_model_directory)


def test_save_rejects_a_directory_with_unrelated_files(saved_model_directory, tmp_path):
    with pytest.raises(InputError, match="something other than a model"):
        Extractor.load(saved_model_directory).save(tmp_path, overwrite=True)
    assert list(tmp_path.iterdir()) == [saved_model_directory]


def test_update_preserves_file_mode_and_symbolic_link(saved_model_directory, tasks, tmp_path):
    manifest_path = saved_model_directory / "model.json"
    manifest_path.symlink_to(manifest_path.rename(tmp_path / "linked.json"))
    for path in saved_model_directory.iterdir():
        path.chmod(0o600)
    Extractor.load(saved_model_directory).learn(tasks[1]).save(saved_model_directory)
    assert manifest_path.is_symlink()
    assert {path.stat().st_mode & 0o777 for path in saved_model_directory.iterdir()} == {0o600}
    assert Extractor.load(saved_model_directory).manifest.tasks == 2


def test_manifest_omits_the_directories_of_erda_settings(tiny_encoder, tasks, unseen, tmp_path):
    corpus_path = write_records(tmp_path / "corpus.jsonl", unseen)
    directory = tmp_path / "model"
    extractor = Extractor("erda", tiny_encoder, corpus=corpus_path, similarity_encoder=tiny_encoder)
    extractor.learn(tasks[0]).save(directory)
    settings = json.loads((directory / "model.json").read_text())["settings"]
    assert settings["corpus"] == "corpus.jsonl"
    assert settings["similarity_encoder"] == Path(tiny_encoder).name
    corpus_path.unlink()
    reloaded = Extractor.load(directory).learn(tasks[1])
    assert reloaded.predict(unseen) == extractor.learn(tasks[1]).predict(unseen)
