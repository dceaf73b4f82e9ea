rule load_encoder:
    """Copies the pretrained encoder, so that no later job accesses the hub.

    Writes its `tokenizer`, and its weights: `pretrained`, or a frozen `trunk` and the `model` on
    top. For cloze, a second job writes the `encoder`, with the LoRA weights merged in, and a third
    its `calibration`. For span_pair, one job writes all three.
    """
    input:
        unpack(make_input_function(pretrained=["pretrained"])),
    output:
        encoder=directory(WORK_DIRECTORY / "{stage,load_encoder}/{key}"),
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


rule encode:
    """Tokenises records, and converts the entities' character spans to token spans.

    Writes `rows`.
    """
    input:
        unpack(make_input_function(records=["records", "examined"], tokenizer=["tokenizer"])),
    output:
        rows=directory(WORK_DIRECTORY / "{stage,encode}/{key}"),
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
