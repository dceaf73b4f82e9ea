rule adapt:
    """Trains on the task's rows, starting from the previous task's checkpoint.

    Writes the new `model` (for cloze, the `encoder`), the rows' `features`, and the `history` of
    a method that stores every row. With a corpus, also writes a `similarity_model` and its
    `similarity_tokenizer`.
    """
    input:
        unpack(
            make_input_function(
                checkpoint=["pretrained", "encoder", "trunk", "model", "old_model", "tokenizer"],
                task=["rows", "records", "retrieved"],
                state=["memory", "history"],
                corpus=["corpus_rows"],
            )
        ),
    output:
        checkpoint=directory(WORK_DIRECTORY / "{stage,adapt}/{key}"),
    log:
        STAGE_LOG,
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
