rule consolidate:
    """Trains on the task and the replay memory together, to reduce forgetting.

    Writes the new `model`, with the rows' new `features` or SCKD's `feature_stds`.
    """
    input:
        unpack(
            make_input_function(
                checkpoint=["trunk", "model", "tokenizer", "features", "prototypes"],
                task=["rows", "added_rows", "retrieved"],
                state=["memory", "added_memory", "history", "feature_stds"],
                teacher=["old_model", "old_memory", "old_prototypes"],
            )
        ),
    output:
        checkpoint=directory(WORK_DIRECTORY / "{stage,consolidate}/{key}"),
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
