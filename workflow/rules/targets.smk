# Readable targets for the hashed work directories, such as all_augment and
# results/sample/stages/sckd/100/2/augment.
for stage in get_args(RuleName):

    rule:
        name:
            f"all_{stage}"
        input:
            plan.get_directories(stage),


rule link_stage:
    input:
        get_stage_directories,
    output:
        directory(RESULTS_DIRECTORY / r"stages/{run}/{seed,\d+}/{task,\d+}/{stage,[a-z_]+}"),
    log:
        LOG_DIRECTORY / experiment.name / "link_stage/{run}-{seed}-{task}-{stage}.log",
    message:
        "link_stage: {output}"
    shell:
        "(mkdir {output:q} && for path in {input:q}; do "
        "ln -s ../../../../../../../$path {output:q}; done) 2>&1 | tee {log:q}"
