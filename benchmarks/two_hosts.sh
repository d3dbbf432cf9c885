#!/usr/bin/env bash
# Run a command on a Ray cluster of two hosts, made with `ray start` as the cluster guide says.
#
#     sudo env PATH="$PWD/.venv/bin:$PATH" benchmarks/two_hosts.sh ray-agents doctor --address auto
#
# The hosts are Linux namespaces that are joined by one link and have no route out. The command runs on the
# head. The worker sees the current folder and RAY_AGENTS_HOME as empty, unless the code is installed there.
# `ray start` looks for a route to a public DNS server, to learn its own address. Here it finds none, and warns.
# Everything ends with the namespaces.
set -euo pipefail

if [ $$ != 1 ]; then
    scratch="$(mktemp -d)"
    trap 'rm -rf "$scratch"' EXIT
    SCRATCH="$scratch" unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi

export RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
export RAY_AGENTS_HOME="${RAY_AGENTS_HOME:-$SCRATCH/home}" RAY_TMPDIR="$SCRATCH/ray"
mkdir -p "$RAY_AGENTS_HOME" "$RAY_TMPDIR"
# This file, and the count of TPUs below, keep Ray from asking the clouds' metadata addresses where it is.
echo '{}' >"$SCRATCH/ray_bootstrap_config.yaml"
start=(env HOME="$SCRATCH" ray start --resources '{"TPU": 0}' --num-gpus 0 --object-store-memory 100000000)

mkfifo "$SCRATCH/ready"
unshare --net --uts --mount sh -c 'echo >"$0"; exec sleep infinity' "$SCRATCH/ready" &
worker=$!
read -r <"$SCRATCH/ready"
on_worker() { nsenter --target "$worker" --net --uts --mount "$@"; }

ip link add to-worker type veth peer name to-head netns "$worker"
sh -ec 'hostname head; ip link set lo up; ip address add 10.9.0.1/24 dev to-worker; ip link set to-worker up'
on_worker sh -ec 'hostname worker; ip link set lo up; ip address add 10.9.0.2/24 dev to-head; ip link set to-head up'
on_worker mount -t tmpfs none "$RAY_AGENTS_HOME"
on_worker mount -t tmpfs none "$RAY_TMPDIR"
[ -d ray_agents ] || on_worker mount -t tmpfs none "$PWD"

"${start[@]}" --head --port 6379 --node-ip-address 10.9.0.1 --include-dashboard false >/dev/null
on_worker "${start[@]}" --address 10.9.0.1:6379 --node-ip-address 10.9.0.2 >/dev/null
"$@"
