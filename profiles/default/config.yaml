# Applies to every run from this directory. The command line overrides it.
cores: all
rerun-incomplete: true
scheduler: greedy
quiet: [reason, host]
nolock: true  # relkeep.experiment.job_locks replaces the lock
