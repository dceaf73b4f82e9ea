rule score:
    """Runs the model on the unlabelled test rows of all tasks so far.

    Writes `scores`, or `vectors` for t-SNE.
    """
    input:
        unpack(
            make_input_function(model=["model", "prototypes", "history"], test=["rows", "ranked"])
        ),
    output:
        scores=directory(WORK_DIRECTORY / "{stage,score}/{key}"),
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


rule classify:
    """Scores the test rows from their cached features, without running the encoder.

    Writes `scores`, or `vectors` for t-SNE.
    """
    input:
        unpack(
            make_input_function(
                model=[
                    "relations",
                    "examples",
                    "features",
                    "words",
                    "scatter",
                    "seen",
                    "unrelated",
                    "calibration",
                ],
                test=["rows"],
            )
        ),
    output:
        scores=directory(WORK_DIRECTORY / "{stage,classify}/{key}"),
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


rule evaluate:
    """Compares scores with labels. No other stage reads test labels.

    Writes `predictions`, or for annotated texts the predicted and gold `links`.
    """
    input:
        unpack(
            make_input_function(
                scores=["scores", "unrelated_scores"],
                labels=["test_labels", "gold_links"],
                task=["records", "pairs"],
            )
        ),
    output:
        predictions=directory(WORK_DIRECTORY / "{stage,evaluate}/{key}"),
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
