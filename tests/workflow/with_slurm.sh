#!/usr/bin/env bash
# Runs a command beside a Slurm of one node: with_slurm.sh STATE_FOLDER COMMAND...
# Start it under `unshare -n -m -p -f --mount-proc`, so that the cluster sees only its own loopback,
# changes no file of the machine's, and ends with the command.
set -euo pipefail
state=$1
shift

ip link set lo up
# The resolver ignores a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

mkdir -p "$state"/{etc,controller,node}
cat > "$state/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MinJobAge=7200
GresTypes=gpu
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES
CONF
# Slurm hands these out as GPUs. torch finds none behind them, and uses the CPU.
printf 'Name=gpu File=/dev/%s\n' null zero > "$state/etc/gres.conf"
# The plugin drops SLURM_CONF, so the settings must lie at their default place.
mount --bind "$state/etc" /etc/slurm
mount -t tmpfs tmpfs /run
mkdir /run/munge
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file "$state/munge.log" --seed-file "$state/seed"
slurmctld
slurmd
until sinfo --noheader --format %t | grep -q idle; do sleep 1; done

"$@"
scontrol show jobs --oneliner > "$state/jobs.txt"
