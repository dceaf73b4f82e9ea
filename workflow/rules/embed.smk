rule embed:
    """Runs a frozen encoder. Every later task and task order reuses the result.

    Writes the `rows` with their features, vectors for the relations' `names`, and the `marks` of
    the entities' words. With a corpus, also its `corpus_vectors` and the task's `queries`.
    """
    input:
        unpack(
            make_input_function(
                encoder=[
                    "encoder",
                    "trunk",
                    "tokenizer",
                    "similarity_model",
                    "similarity_tokenizer",
                ],
                task=["rows", "records", "examined", "descriptions"],
                corpus=["corpus_rows"],
            )
        ),
    output:
        features=directory(WORK_DIRECTORY / "{stage,embed}/{key}"),
    log:
        STAGE_LOG,
    priority: 1
    group:
        get_job_group
    threads: get_encoder_threads
    resources:
        gpu=GPUS_PER_JOB,
    params:
        **STAGE_PARAMS,
    message:
        STAGE_MESSAGE
    shell:
        STAGE_COMMAND
