# Input and params functions that look up the stage jobs' outputs for the report and export rules.


def get_evaluation_sources():
    return [
        EvaluationSource(
            **run_task._asdict(),
            method=RUNS_BY_NAME[run_task.run].method,
            encoder=get_display_name(RUNS_BY_NAME[run_task.run].encoder),
            predictions_file=str(predictions_file),
            links_file=str(plan.link_files.get(run_task, "")),
        )
        for run_task, predictions_file in plan.prediction_files.items()
    ]


def get_tsne_files():
    return {
        run: [[str(files.vectors), str(files.labels)] for files in task_files]
        for run, task_files in plan.tsne_files.items()
    }


def get_tsne_directories():
    return [
        file.parent
        for task_files in plan.tsne_files.values()
        for files in task_files
        for file in files
    ]


def get_model_files(wildcards):
    return {name: str(file) for name, file in plan.model_files[wildcards.run].items()}


def get_model_input_directories(wildcards):
    return sorted({file.parent for file in plan.model_files[wildcards.run].values()})


def get_model_manifest(wildcards):
    run = RUNS_BY_NAME[wildcards.run]
    seed = experiment.seeds[0]
    return {
        "method": run.method,
        "encoder": get_display_name(run.encoder),
        "settings": run.settings.model_dump(mode="json"),
        "seed": seed,
        "tasks": len(plan.tasks[seed]),
        "negative": experiment.data.negative,
    }


def get_stage_directories(wildcards):
    run_task = RunTask(wildcards.run, int(wildcards.seed), int(wildcards.task))
    return plan.get_directories(wildcards.stage, run_task)
