# Builds shipped weights: config/pretraining.yaml for span_pair, config/adapter.yaml for cloze.

from relkeep.experiment.pretraining import build_pretraining_jobs

with exit_on_error():
    PRETRAINING_JOBS = build_pretraining_jobs(config)

TARGETS = list(PRETRAINING_JOBS)[-1:]


for output_directory, job in PRETRAINING_JOBS.items():

    rule:
        name:
            f"{output_directory.parent.name}_{output_directory.name}"
        input:
            job.input_directories,
        output:
            directory(output_directory),
        log:
            LOG_DIRECTORY / output_directory.parent.name / f"{output_directory.name}.log",
        threads: get_core_count() if job.inputs else 1
        resources:
            gpu=GPUS_PER_JOB * ("pretrained" in job.inputs),
        params:
            job_json=job.model_dump_json(),
            source_hash=hash_module_source(job.module, job.stage),
        shell:
            STAGE_COMMAND
