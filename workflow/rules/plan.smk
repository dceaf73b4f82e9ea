# Builds the experiment's plan, and defines the onstart and onsuccess handlers.

from typing import get_args

from relkeep.encoders.hub import get_display_name
from relkeep.experiment.disk import find_prunable_directories
from relkeep.experiment.config import Experiment
from relkeep.experiment.job import WORK_DIRECTORY
from relkeep.experiment.plan import Plan, RunTask
from relkeep.experiment.preflight import run_preflight_checks
from relkeep.experiment.reporting.report_params import list_augmentation_jobs
from relkeep.experiment.reporting.report_params import get_benchmark_conditions
from relkeep.experiment.reporting.report_params import summarize_experiment
from relkeep.experiment.reporting.report_params import get_run_paths
from relkeep.experiment.reporting.tables import EvaluationSource, format_console_summary
from relkeep.shipped import PUBLISHED_RESULTS_PATH
from relkeep.stage import RuleName
from relkeep.utils.hashing import hash_file

with exit_on_error():
    experiment = Experiment.parse(config, get_config_file())
    plan = Plan(experiment)

RUNS_BY_NAME = {run.name: run for run in experiment.runs}
RESULTS_DIRECTORY = Path("results") / experiment.name


onstart:
    if is_local_execution():
        disable_job_rate_limit()  # only a cluster scheduler needs the limit
    rule_names, job_inputs, job_outputs, gpu_counts = zip(*get_pending_jobs())
    input_paths = set().union(*job_inputs)
    output_paths = set().union(*job_outputs)
    has_local_gpu_jobs = is_local_execution() and any(gpu_counts)
    if "prune" in rule_names:
        output_paths |= set(filter(Path.exists, find_prunable_directories(plan)))
    with exit_on_error():
        run_preflight_checks(plan, input_paths, output_paths, has_local_gpu_jobs)


onsuccess:
    if is_requested(RESULTS_DIRECTORY / "report.html"):
        print(format_console_summary(RESULTS_DIRECTORY))


localrules:
    load_encoder,
    split,
    encode,
    metrics,
    tsne,
    plots,
    report,
    select_settings,
    export_model,
    link_stage,
    prune,


wildcard_constraints:
    key="[0-9a-f]+",
    run="[^/]+",
