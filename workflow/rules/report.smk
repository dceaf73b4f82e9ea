rule metrics:
    input:
        predictions=[file.parent for file in plan.prediction_files.values()],
        links=[file.parent for file in plan.link_files.values()],
    output:
        metrics=RESULTS_DIRECTORY / "metrics.parquet",
        matrix=RESULTS_DIRECTORY / "matrix.parquet",
        curves=RESULTS_DIRECTORY / "curves.parquet",
        csv=[RESULTS_DIRECTORY / f"{name}.csv" for name in ("metrics", "matrix", "curves")],
    log:
        LOG_DIRECTORY / experiment.name / "metrics.log",
    params:
        sources=get_evaluation_sources(),
        negative=experiment.data.negative,
        source_hash=hash_module_source("relkeep.experiment.reporting.tables"),
    message:
        "metrics"
    script:
        "../scripts/metrics.py"


rule tsne:
    input:
        vectors=get_tsne_directories(),
    output:
        points=RESULTS_DIRECTORY / "tsne.parquet",
    log:
        LOG_DIRECTORY / experiment.name / "tsne.log",
    params:
        run_files=get_tsne_files(),
        relations=experiment.tsne_relations,
        source_hash=hash_module_source("relkeep.experiment.reporting.projection"),
    message:
        "tsne"
    script:
        "../scripts/tsne.py"


rule plots:
    input:
        metrics=rules.metrics.output.metrics,
        matrix=rules.metrics.output.matrix,
        curves=rules.metrics.output.curves,
        points=rules.tsne.output.points if experiment.tsne_relations else [],
    output:
        figures=report(
            directory(RESULTS_DIRECTORY / "figures"), patterns=["{name}.png"], category="Figures"
        ),
    log:
        LOG_DIRECTORY / experiment.name / "plots.log",
    params:
        style=dict(experiment.plot_style),
        source_hash=hash_module_source("relkeep.experiment.reporting.plots"),
    message:
        "plots"
    script:
        "../scripts/plots.py"


rule report:
    input:
        metrics=rules.metrics.output.metrics,
        figures=rules.plots.output.figures,
    output:
        html=report(RESULTS_DIRECTORY / "report.html", category="Report"),
        tables=report(
            directory(RESULTS_DIRECTORY / "tables"), patterns=["{name}.csv"], category="Tables"
        ),
    log:
        LOG_DIRECTORY / experiment.name / "report.log",
    params:
        experiment_summary=summarize_experiment(plan),
        benchmark_conditions=get_benchmark_conditions(plan),
        run_paths=get_run_paths(plan),
        augmentation_jobs=list_augmentation_jobs(plan),
        source_hash=hash_module_source("relkeep.experiment.reporting.report"),
        published_results_hash=hash_file(PUBLISHED_RESULTS_PATH),
    message:
        "report"
    script:
        "../scripts/report.py"


rule select_settings:
    input:
        metrics=rules.metrics.output.metrics,
    output:
        config=RESULTS_DIRECTORY / f"{experiment.name}-selected.yaml",
    log:
        LOG_DIRECTORY / experiment.name / "select_settings.log",
    params:
        config=experiment.to_config(),
        source_hash=hash_module_source("relkeep.experiment.reporting.selection"),
    message:
        "select_settings: {output}"
    script:
        "../scripts/select_settings.py"


rule export_model:
    input:
        artifacts=get_model_input_directories,
    output:
        model=directory(RESULTS_DIRECTORY / "models/{run}"),
    log:
        LOG_DIRECTORY / experiment.name / "export_model/{run}.log",
    params:
        artifact_files=get_model_files,
        manifest=get_model_manifest,
        source_hash=hash_module_source("relkeep.experiment.export"),
    message:
        "export_model: {wildcards.run}"
    script:
        "../scripts/export_model.py"
