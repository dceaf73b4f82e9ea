# Continual few-shot relation extraction. config/README.md documents the config keys.


include: "workflow/rules/internals.smk"


if not get_config_file():

    configfile: "config/sample.yaml"


include: "workflow/rules/common.smk"


if "pretraining" in config or "adapter" in config:

    include: "workflow/pretraining.smk"

elif "extract" in config:

    include: "workflow/extraction.smk"

else:

    include: "workflow/experiment.smk"


rule all:
    default_target: True
    input:
        TARGETS,
