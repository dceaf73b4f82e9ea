#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, runs an experiment through profiles/slurm in a temporary
# directory, and checks that its results equal those of a local run in this one. Both use the CPU.
# It covers three cluster configurations: GPUs requested by --gpus, by --gres, and no GPUs.
# Needs Debian's slurmctld, slurmd, slurm-client and munge. Arguments go to snakemake.
set -euo pipefail
export PATH=$PATH:/usr/sbin CUDA_VISIBLE_DEVICES=
for program in munged slurmctld slurmd sbatch; do
    command -v $program >/dev/null ||
        { echo "error: no $program; apt-get install slurmctld slurmd slurm-client munge" >&2; exit 1; }
done

scratch=$(mktemp -d)
port=$((20000 + $$ % 10000))
daemons=()
clean_up() {
    status=$?
    scancel --me 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    if [ $status = 0 ]; then rm -rf "$scratch"; else echo "logs are in $scratch" >&2; fi
}
export SLURM_CONF=$scratch/slurm.conf
trap clean_up EXIT

# Two named pipes serve as fake GPU devices, so that the profile's GPU requests are scheduled.
mkfifo "$scratch"/gpu{0,1}
echo "Name=gpu File=$scratch/gpu[0-1]" >"$scratch/gres.conf"
# The task prolog hides those devices from jobs, and puts the Hugging Face hub in offline mode.
printf '#!/bin/sh\necho export CUDA_VISIBLE_DEVICES=\necho export HF_HUB_OFFLINE=1\n' >"$scratch/prolog"
# The executor plugin drops SLURM_CONF before it calls srun.
mkdir "$scratch/bin"
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$scratch/bin/srun"
chmod +x "$scratch/prolog" "$scratch/bin/srun"
PATH=$scratch/bin:$PATH
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
TaskProlog=$scratch/prolog
MinJobAge=86400
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES
CONF
mkdir "$scratch"/{state,spool}
(umask 077 && head -c 128 /dev/urandom >"$scratch/munge.key")
munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" &>"$scratch/munged.log" &
daemons+=($!)
sleep 1
slurmctld -D &>"$scratch/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost &>"$scratch/slurmd.log" &
daemons+=($!)
timeout 60 sh -c 'until [ "$(sinfo --noheader --format %t)" = idle ]; do sleep 1; done'

# Results are equal bit for bit only at equal thread counts.
options=(--set-threads adapt=1 embed=1 consolidate=1 score=1 "$@")
snakemake "${options[@]}"

for site in gpus gres none; do
    project=$scratch/$site
    relkeep init "$project"
    resource_options=()
    case $site in
    gres) sed -i 's/&encoder {/&gpu: 0, gres: "gpu:1", /' "$project/profiles/slurm/config.yaml" ;;
    none) resource_options=(--resources gpu=0) ;;
    esac
    previous_job_count=$(squeue --noheader --states all | wc -l)
    (cd "$project" && snakemake --profile profiles/slurm --slurm-no-account \
        --slurm-status-command squeue "${resource_options[@]}" "${options[@]}")
    requests=$(squeue --noheader --states all --sort i --Format State,tres-per-job,tres-per-node |
        tail -n +$((previous_job_count + 1)) | sort | uniq -c | xargs)
    echo "$site: $requests"
    [[ $requests == *gpu* ]] && requested_gpu=yes || requested_gpu=no
    [[ $site == none && $requested_gpu == no || $site != none && $requested_gpu == yes ]]
    for file in "$project"/results/*/{metrics.csv,models/*/model.json}; do # model.json holds the checksums
        cmp "$file" "${file#"$project/"}"
        echo "equal: $file"
    done
done
