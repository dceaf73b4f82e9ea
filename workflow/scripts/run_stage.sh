# Runs one stage with a thread limit, copies its output to the log, and reports a SIGKILL.
python=$1 thread_count=$2 gpu_count=$3 job_json=$4 output_directory=$5 log_file=$6

export OMP_NUM_THREADS=$thread_count POLARS_MAX_THREADS=$thread_count RAYON_NUM_THREADS=$thread_count
# With OpenMP's default spin count, torch is many times slower on a loaded machine.
export GOMP_SPINCOUNT=10000
# By default, glibc unmaps each large tensor when it is freed, and the next one causes page faults.
export GLIBC_TUNABLES=glibc.malloc.mmap_threshold=0x40000000:glibc.malloc.trim_threshold=0x40000000

"$python" "$(dirname "$0")/run_stage.py" "$job_json" "$output_directory" "$gpu_count" 2>&1 |
    tee "$log_file" >&2
exit_status=${PIPESTATUS[0]}
if [ "$exit_status" = 137 ]; then
    echo "error: the job was killed (SIGKILL), as happens when memory runs out; run again with" \
        "fewer jobs at once, or a smaller batch or encoder; completed jobs are not rerun" |
        tee -a "$log_file" >&2
fi
exit "$exit_status"
