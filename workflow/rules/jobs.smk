# Input and params functions that look up a stage rule's job in the plan. The signature of a stage
# determines a job's inputs, so the rules contain no input paths.


def get_output_directory(wildcards):
    return WORK_DIRECTORY / wildcards.stage / wildcards.key


def get_planned_job(wildcards):
    return plan.jobs[get_output_directory(wildcards)]


def make_input_function(**artifact_names_by_input):
    """Return an input function that maps each keyword to the directories of its artifacts.

    Artifacts that no keyword lists, such as those of a new method, form the input `others`.
    """

    def get_inputs(wildcards):
        job = get_planned_job(wildcards).job
        unlisted_names = job.inputs.keys() - set().union(*artifact_names_by_input.values())
        groups = artifact_names_by_input | {"others": unlisted_names}
        return {key: job.get_input_directories(names) for key, names in groups.items()}

    return get_inputs


def get_source_hash(wildcards):
    job = get_planned_job(wildcards).job
    return hash_module_source(job.module, job.stage)


def get_job_json(wildcards):
    return get_planned_job(wildcards).job.model_dump_json()


def get_job_title(wildcards):
    run, seed, task = get_planned_job(wildcards).run_tasks[0]
    return f"{run}, seed {seed}, task {task}"


def get_job_group(wildcards):
    return plan.job_groups[get_output_directory(wildcards)]


def get_encoder_threads(wildcards):
    """Divide the cores among the job chains, one per run and seed, that can run concurrently."""
    chain_count = len(experiment.runs) * len(experiment.seeds)
    concurrent_count = min(chain_count, get_gpu_limit() or get_core_count())
    return max(1, get_core_count() // concurrent_count)


# The JSON and title of a shared job depend on the first run that requires it. They can be untracked
# because the name of the output directory already hashes every value that affects the result.
STAGE_PARAMS = {
    "source_hash": get_source_hash,
    "job_json": make_untracked_param(get_job_json),
    "title": make_untracked_param(get_job_title),
}
STAGE_LOG = LOG_DIRECTORY / "{stage}/{key}.log"
STAGE_MESSAGE = "{rule}: {params.title}"
