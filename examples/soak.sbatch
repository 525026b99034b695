#!/bin/bash
# A soak as a batch job, which goes on where it stopped each time that it is requeued:
#   sbatch --nodelist='gpu[001-032]' --nodes=32 --gres=gpu:8 soak.sbatch pod.yaml /shared/evidence
# Further words go to `shakedown run`. All nodes must see the contract and the folder, as the job
# may start on another one next time.
#SBATCH --job-name=soak
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=26:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
# There is no --no-kill: Slurm never returns a failed node to its job, but it requeues the job.

"${SHAKEDOWN:-shakedown}" run soak --launcher slurm --approve --contract "$1" --out "$2" "${@:3}" &
controller=$!

# Near the time limit, stop in good order and queue again.
trap 'kill -TERM "$controller"; wait "$controller"; scontrol requeue "$SLURM_JOB_ID"' USR1
wait "$controller"
