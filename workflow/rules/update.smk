rule update:
    """Updates the model in closed form, without running the encoder.

    Writes an example store (`relations`, `examples`, `features`, `words`, `scatter` and `seen`),
    or `prototypes`, or the `history`.
    """
    input:
        unpack(
            make_input_function(
                task=["rows", "names", "marks", "features"],
                state=["relations", "examples", "words", "scatter", "seen", "memory", "history"],
            )
        ),
    output:
        state=directory(WORK_DIRECTORY / "{stage,update}/{key}"),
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
