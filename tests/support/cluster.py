"""A real Ray cluster of several nodes, on loopback."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from ray_agents.runtime.connection import loopback_only, short_temp_dir

NODE = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}


class Nodes:
    def __init__(self, cluster):
        self.cluster = cluster
        self.address = cluster.address

    @property
    def workers(self):
        return {node.node_id: node for node in self.cluster.worker_nodes}

    def add(self, **resources):
        return self.cluster.add_node(resources={"TPU": 0, **resources}, **NODE).node_id

    def processes(self, node_id):
        raylet = psutil.Process(self.workers[node_id].all_processes["raylet"][0].process.pid)
        return [raylet, *raylet.children(recursive=True)]

    def freeze(self, node_id):
        """SIGSTOP for a whole node, which Ray takes about a minute to notice."""
        for process in self.processes(node_id):
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def kill(self, node_id):
        """kill -9 of a node's raylet and of every process under it, as when a machine is lost."""
        node = self.workers[node_id]
        for process in self.processes(node_id):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.kill_all_processes(check_alive=False)
        self.cluster.worker_nodes.remove(node)


@contextmanager
def three_nodes(**head_options):
    with loopback_only(), short_temp_dir() as folder, patch.dict(os.environ, RAY_TMPDIR=folder):
        from ray.cluster_utils import Cluster

        Path(folder, "ray").mkdir()  # Ray leaves its address here, and not where a real cluster's would be
        head = NODE | {"include_dashboard": False, "temp_dir": folder, "resources": {"TPU": 0}} | head_options
        cluster = Cluster(initialize_head=True, head_node_args=head, shutdown_at_exit=False)
        try:
            nodes = Nodes(cluster)
            nodes.add(scanner=1)
            nodes.add()
            yield nodes
        finally:
            cluster.shutdown()
