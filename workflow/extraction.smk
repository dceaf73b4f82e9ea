# Extracts facts from a corpus with a saved model, one job per shard. See config/extract.yaml.

import json

from relkeep.encoders.hub import resolve_model_path
from relkeep.experiment.job_locks import acquire_job_locks
from relkeep.experiment.corpus.config import ExtractionConfig, build_shard_job
from relkeep.experiment.source_hash import hash_inference_source

with exit_on_error():
    extraction = ExtractionConfig.from_config(config, get_config_file())
    JOB_TEMPLATE = extraction.build_job_template()
    FILE_STATS_HASH = extraction.settings.hash_file_stats()
    ALIAS_FILES = extraction.settings.list_alias_files()

RESULTS_DIRECTORY = extraction.results_directory
TARGETS = [RESULTS_DIRECTORY / "report.html", RESULTS_DIRECTORY / ".complete"]


onstart:
    with exit_on_error():
        acquire_job_locks(extraction.name, [], [RESULTS_DIRECTORY / "report.html"])
        if extraction.settings.ner_model:
            # Download it now, because compute nodes may have no network access.
            resolve_model_path(extraction.settings.ner_model)


onsuccess:
    print(
        f"Facts: {RESULTS_DIRECTORY / 'facts.parquet'}\nReport: {RESULTS_DIRECTORY / 'report.html'}"
    )


localrules:
    shard,
    merge,
    report,
    check_corpus,


def get_shard_outputs(wildcards):
    corpus = json.loads(Path(checkpoints.shard.get().output.corpus).read_text())
    return [RESULTS_DIRECTORY / "mentions" / shard for shard in corpus["shards"]]


def get_shard_job_json(wildcards):
    return build_shard_job(JOB_TEMPLATE, wildcards.shard).model_dump_json()


checkpoint shard:
    """Updates and lists the shards. They are not outputs, which Snakemake deletes on a rerun."""
    output:
        corpus=RESULTS_DIRECTORY / "corpus.json",
    log:
        LOG_DIRECTORY / extraction.name / "shard.log",
    params:
        corpus_settings=extraction.settings.dump_corpus_settings(),
        file_stats_hash=FILE_STATS_HASH,
        source_hash=hash_module_source("relkeep.experiment.corpus.shards"),
    message:
        "shard"
    script:
        "scripts/shard.py"


rule extract:
    output:
        directory(RESULTS_DIRECTORY / "mentions/{shard,[0-9a-f]+}"),
    log:
        LOG_DIRECTORY / extraction.name / "extract/{shard}.log",
    threads: max(1, get_core_count() // (get_gpu_limit() or get_core_count()))
    resources:
        gpu=GPUS_PER_JOB,
    params:
        job_json=get_shard_job_json,
        source_hash=[
            hash_module_source(JOB_TEMPLATE.module, JOB_TEMPLATE.stage),
            hash_inference_source(extraction.read_method_name()),
        ],
    message:
        "extract: shard {wildcards.shard}"
    shell:
        STAGE_COMMAND


rule merge:
    input:
        corpus=rules.shard.output.corpus,
        mentions=get_shard_outputs,
        aliases=ALIAS_FILES,
    output:
        facts=RESULTS_DIRECTORY / "facts.parquet",
    log:
        LOG_DIRECTORY / extraction.name / "merge.log",
    params:
        source_hash=hash_module_source("relkeep.experiment.corpus.merge"),
    message:
        "merge"
    script:
        "scripts/merge.py"


rule report:
    input:
        corpus=rules.shard.output.corpus,
        facts=rules.merge.output.facts,
    output:
        html=RESULTS_DIRECTORY / "report.html",
    log:
        LOG_DIRECTORY / extraction.name / "report.log",
    params:
        name=extraction.name,
        source_hash=hash_module_source("relkeep.experiment.corpus.report"),
    message:
        "report"
    script:
        "scripts/facts_report.py"


rule check_corpus:
    """Fails, once the facts and the report are written, if a file or row could not be read."""
    input:
        corpus=rules.shard.output.corpus,
        html=rules.report.output.html,
    output:
        touch(RESULTS_DIRECTORY / ".complete"),
    log:
        LOG_DIRECTORY / extraction.name / "check_corpus.log",
    message:
        "check that the whole corpus was read"
    script:
        "scripts/check_corpus.py"
