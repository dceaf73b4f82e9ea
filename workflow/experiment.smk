# Trains each run on a sequence of tasks, evaluates it after every task, and compares the runs.


include: "rules/plan.smk"
include: "rules/jobs.smk"
include: "rules/sources.smk"
include: "rules/split.smk"
include: "rules/encode.smk"
include: "rules/adapt.smk"
include: "rules/embed.smk"
include: "rules/select_memory.smk"
include: "rules/augment.smk"
include: "rules/consolidate.smk"
include: "rules/update.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"
include: "rules/targets.smk"


TARGETS = [
    RESULTS_DIRECTORY / "report.html",
    *(RESULTS_DIRECTORY / "models" / run.name for run in experiment.runs),
    *(rules.select_settings.output if getattr(experiment.data, "rows", None) == "dev" else []),
]


rule prune:
    input:
        TARGETS,
    log:
        LOG_DIRECTORY / experiment.name / "prune.log",
    params:
        directories=[str(directory) for directory in find_prunable_directories(plan)],
    message:
        "prune"
    script:
        "scripts/prune.py"
