# A Slurm cluster with a shared file system: snakemake --profile profiles/slurm
# Add your site's slurm_account and slurm_partition to default-resources if it needs them.
executor: slurm
jobs: 12
retries: 2  # each with more memory and time
latency-wait: 60
keep-going: true
slurm-init-seconds-before-status-checks: 10

# A submission is one GPU job and the CPU jobs after it. Its time is the sum of theirs.
default-resources:
  mem_mb: 3000 * attempt
  runtime: 5 * attempt
set-resources:
  # Where a site wants --gres in place of --gpus, add to the next line: gpu: 0, gres: "gpu:1"
  adapt: &encoder {mem_mb: 12000 * attempt, runtime: 30 * attempt}
  embed: *encoder
  consolidate: *encoder
  score: *encoder
  extract: *encoder
set-threads: {adapt: 4, embed: 4, consolidate: 4, score: 4, extract: 4}
