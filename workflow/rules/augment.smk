rule augment:
    """Generates or retrieves additional training rows. The report counts every row written.

    Writes SCKD's `added_rows` and `added_memory`, the sentences `retrieved` from a corpus, or a
    run's supplementary `examples`.
    """
    input:
        unpack(
            make_input_function(
                task=["features", "queries", "records"],
                state=["memory"],
                corpus=["corpus_vectors"],
            )
        ),
    output:
        rows=directory(WORK_DIRECTORY / "{stage,augment}/{key}"),
    log:
        STAGE_LOG,
    priority: 2
    group:
        get_job_group
    resources:
        gpu=0,
    params:
        **STAGE_PARAMS,
    message:
        STAGE_MESSAGE
    shell:
        STAGE_COMMAND
