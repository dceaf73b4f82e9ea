"""One function per command. Its keyword parameters are the `dest` names of the command's parser."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl
import yaml

import relkeep
from relkeep.cli.output import print_json_lines, print_summary
from relkeep.data.directories import expand_directories
from relkeep.data.documents import build_read_error, iter_documents
from relkeep.data.read import DataFile, Records, get_source_name, read_descriptions, read_records
from relkeep.data.record import Record, to_table
from relkeep.data.spreadsheets import to_csv
from relkeep.data.tasks import find_data_issues
from relkeep.encoders.hub import get_display_name
from relkeep.errors import InputError
from relkeep.experiment.project import create_project
from relkeep.extraction.merging import FACT_SCHEMA
from relkeep.extraction.writers import get_writer
from relkeep.model import storage
from relkeep.model.state import ModelState
from relkeep.model.storage import ConflictError
from relkeep.settings import apply_overrides

logger = logging.getLogger("relkeep")

STDIN_ARGUMENT = "-"


def run_init(*, project_directory: Path) -> None:
    create_project(project_directory)
    print(f"Made {project_directory}. Run snakemake in it.", file=sys.stderr)


def run_convert(*, path: str, file_format: str | None, encoding: str, annotated: bool) -> None:
    file = _to_data_file(path, file_format, encoding)
    items = list(read_records(file, annotated=annotated))
    if not items:
        raise InputError(f"{file.path}: no records")
    records = to_table(item for item in items if isinstance(item, Record))
    for issue in find_data_issues(records, split_name="input"):
        logger.warning(issue)
    print_json_lines(item.to_json() for item in items)


def run_learn(
    *,
    model_directory: Path,
    paths: list[str],
    file_format: str | None,
    encoding: str,
    descriptions_path: str | None,
    negative: str | None,
    symmetric: list[str],
    partial: bool,
    keep_text: bool,
    method: str | None,
    encoder: str | None,
    seed: int | None,
    assignments: list[str],
) -> None:
    descriptions = None
    if descriptions_path:
        descriptions = read_descriptions(DataFile(descriptions_path, None, encoding))
    files = [_to_data_file(path, file_format, encoding) for path in paths]

    def learn_and_save() -> str:
        extractor = _load_or_create_extractor(model_directory, method, encoder, seed, assignments)
        old_relations = set(extractor.relations)
        extractor.learn(
            *files,
            descriptions=descriptions,
            negative=negative,
            symmetric=symmetric,
            partial=partial,
            keep_text=keep_text,
        )
        extractor.save(model_directory)
        relations = set(extractor.relations)
        return f"relations known: {len(relations)}, new: {len(relations - old_relations)}"

    _retry_on_conflict(model_directory, learn_and_save, paths)


def run_forget(
    *,
    model_directory: Path,
    paths: list[str],
    file_format: str | None,
    encoding: str,
    relations: list[str],
) -> None:
    files = tuple(_to_data_file(path, file_format, encoding) for path in paths)
    _edit_model(model_directory, lambda state: state.forget(files, relations), paths)


def run_rename(*, model_directory: Path, old_name: str, new_name: str) -> None:
    _edit_model(model_directory, lambda state: state.rename(old_name, new_name), paths=[])


def run_show(*, model_directory: Path, as_json: bool) -> None:
    state = ModelState.load_for_editing(model_directory)
    if state.has_example_store:  # the example store is enough, so the encoder is not loaded
        summary = state.show()
    else:
        summary = relkeep.Extractor.load(model_directory).show()
    print_summary(summary, as_json=as_json)


def run_predict(
    *,
    model_directory: Path,
    path: str,
    file_format: str | None,
    encoding: str,
    top: int,
    all_pairs: bool,
    explain: bool,
    threshold: float | None,
    ner_model: str | None,
) -> None:
    predictions = relkeep.Extractor.load(model_directory).stream(
        _to_data_file(path, file_format, encoding),
        top=top,
        all_pairs=all_pairs,
        threshold=threshold,
        explain=explain,
        entities=ner_model,
    )
    print_json_lines(predictions)


def run_evaluate(
    *,
    model_directory: Path,
    path: str,
    file_format: str | None,
    encoding: str,
    threshold: float | None,
    as_json: bool,
) -> None:
    file = _to_data_file(path, file_format, encoding)
    metrics = relkeep.Extractor.load(model_directory).evaluate(file, threshold=threshold)
    print_summary(metrics, as_json=as_json)


def run_extract(
    *,
    model_directory: Path,
    paths: list[str],
    file_format: str | None,
    encoding: str,
    output_path: Path | None,
    threshold: float | None,
    ner_model: str | None,
    aliases_path: str | None,
    merge_names: bool,
    coreference: bool,
) -> None:
    files = [_to_data_file(path, file_format, encoding) for path in paths]
    aliases = DataFile(aliases_path, None, encoding) if aliases_path else None
    sources: list[Records] = list(files)
    write_facts = get_writer(output_path) if output_path else None
    if output_path and output_path.exists():
        _check_not_overwritten([*files, aliases] if aliases else files, output_path)
        sources = _exclude_earlier_output(sources, output_path)
    with _defer_read_errors() as errors:
        facts = relkeep.Extractor.load(model_directory).extract(
            *sources,
            entities=ner_model,
            threshold=threshold,
            aliases=aliases,
            merge_names=merge_names,
            coreference=coreference,
            skip=errors.add,
        )
        if write_facts is None:
            print_json_lines(facts)
        elif errors and not facts:
            logger.warning(
                "%s is not written, since there are read errors and no facts", output_path
            )
        else:
            write_facts(pl.DataFrame(facts, FACT_SCHEMA))
        print(f"facts: {len(facts)}", file=sys.stderr)


def run_suggest(
    *,
    model_directory: Path,
    paths: list[str],
    file_format: str | None,
    encoding: str,
    ner_model: str | None,
    count: int,
) -> None:
    files = [_to_data_file(path, file_format, encoding) for path in paths]
    with _defer_read_errors() as errors:
        rows = relkeep.Extractor.load(model_directory).suggest(
            *files, count=count, entities=ner_model, skip=errors.add
        )
        if not rows:
            raise InputError("the input contains no pair that is still unlabelled")
        sys.stdout.buffer.write(to_csv(rows, list(rows[0])))


def run_serve(*, model_directory: Path, port: int, host: str, encoder: str | None) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError(
            "serve needs an extra: run `pip install '.[serve]'` in relkeep's source directory"
        )
    from relkeep.server import run

    run.serve(model_directory, relkeep.Extractor(encoder=encoder), host, port)


COMMANDS: dict[str, Callable[..., None]] = {
    "init": run_init,
    "convert": run_convert,
    "learn": run_learn,
    "predict": run_predict,
    "extract": run_extract,
    "evaluate": run_evaluate,
    "show": run_show,
    "forget": run_forget,
    "rename": run_rename,
    "suggest": run_suggest,
    "serve": run_serve,
}


def _to_data_file(path: str, file_format: str | None, encoding: str) -> DataFile:
    return DataFile("/dev/stdin" if path == STDIN_ARGUMENT else path, file_format, encoding)


def _is_same_file(source: Records, path: Path) -> bool:
    source_path = Path(get_source_name(source))
    return source_path.exists() and source_path.samefile(path)


def _check_not_overwritten(inputs: Iterable[Records], output_path: Path) -> None:
    if any(_is_same_file(source, output_path) for source in inputs):
        raise InputError(f"{output_path} is an input too; pass another path to --output")


def _exclude_earlier_output(sources: list[Records], output_path: Path) -> list[Records]:
    """Drop `output_path` from the input directories' files; reject it if it holds documents."""
    files = expand_directories(sources)
    outputs = [file for file in files if _is_same_file(file, output_path)]
    errors: list[InputError] = []
    if any(iter_documents(outputs, errors.append)) or errors:
        _check_not_overwritten(outputs, output_path)
    return [file for file in files if file not in outputs]


class ReadErrors(list[InputError]):
    def add(self, error: InputError) -> None:
        logger.warning("skipped %s", error)
        self.append(error)


@contextmanager
def _defer_read_errors() -> Iterator[ReadErrors]:
    """Yield a list that logs each read error; raise after the block if there was any."""
    errors = ReadErrors()
    yield errors
    if errors:
        raise build_read_error(errors)


def _edit_model(
    model_directory: Path, edit: Callable[[ModelState], ModelState], paths: list[str]
) -> None:
    """Apply `edit` without loading the encoder. Examples in `paths` need the tokenizer."""

    def edit_and_save() -> str:
        old_state = ModelState.load_for_editing(model_directory, with_tokenizer=bool(paths))
        new_state = edit(old_state)
        new_state.save(model_directory, {old_state.manifest.revision})
        store = new_state.example_store
        return f"relations known: {len(store.relation_names)}, examples: {len(store.labels)}"

    _retry_on_conflict(model_directory, edit_and_save, paths)


def _retry_on_conflict(model_directory: Path, update: Callable[[], str], paths: list[str]) -> None:
    """Run `update` until it commits (optimistic concurrency), and print the status it returns."""
    while True:
        try:
            print(f"{model_directory}: {update()}", file=sys.stderr)
            return
        except ConflictError:
            if STDIN_ARGUMENT in paths:  # standard input cannot be read twice
                raise
            logger.warning("%s was updated by another process; retrying", model_directory)


def _load_or_create_extractor(
    model_directory: Path,
    method: str | None,
    encoder: str | None,
    seed: int | None,
    assignments: list[str],
) -> "relkeep.Extractor":
    """For an existing model, each option that is not None must equal the manifest's value."""
    options: dict[str, Any] = {"method": method, "encoder": encoder, "seed": seed}
    options = {name: value for name, value in options.items() if value is not None}
    manifest = storage.read_manifest_if_exists(model_directory)
    if manifest is None:
        return relkeep.Extractor(**_apply_assignments({}, assignments), **options)

    def fill_defaults(settings: dict[str, Any]) -> dict[str, Any]:
        return relkeep.Extractor(manifest.method, **settings).manifest.settings

    if encoder is not None:
        options["encoder"] = get_display_name(encoder)
    options["settings"] = fill_defaults(_apply_assignments(manifest.settings, assignments))
    saved_options = dict(manifest) | {"settings": fill_defaults(manifest.settings)}
    for name, value in options.items():
        if value != saved_options[name]:
            raise InputError(
                f"{model_directory} was made with {name} {saved_options[name]}, which cannot "
                "change; omit the option, or use a new model directory"
            )
    return relkeep.Extractor.load(model_directory)


def _apply_assignments(settings: dict[str, Any], assignments: list[str]) -> dict[str, Any]:
    """Apply `--set KEY=VALUE` arguments. A value that is not valid YAML stays a string."""
    overrides = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        if key in ("method", "encoder", "seed"):
            raise InputError(f"--set {key}: use --{key}")
        with suppress(yaml.YAMLError):
            value = yaml.safe_load(value)
        overrides[key] = value
    return apply_overrides(settings, overrides)
