rule select_memory:
    """Selects the exemplars that later tasks replay.

    Writes the `memory`.
    """
    input:
        unpack(make_input_function(features=["features"])),
    output:
        memory=directory(WORK_DIRECTORY / "{stage,select_memory}/{key}"),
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
