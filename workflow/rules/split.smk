rule split:
    """Splits the data into tables, so that each job reads only what the protocol allows.

    Writes one `table` of one task: its training rows, descriptions, unlabelled test rows or test
    labels. Also a run's supplementary `records` and `descriptions`, the `held_out` sentences, and the
    `corpus_rows` that exclude them.
    """
    input:
        unpack(make_input_function(task=["records", "examples"], excluded=["held_out"])),
    output:
        table=directory(WORK_DIRECTORY / "{stage,split}/{key}"),
    log:
        STAGE_LOG,
    priority: 2
    resources:
        gpu=0,
    params:
        **STAGE_PARAMS,
    message:
        STAGE_MESSAGE
    shell:
        STAGE_COMMAND
