"""Expands a config into jobs, runs single jobs and reports the results. Snakemake schedules."""
