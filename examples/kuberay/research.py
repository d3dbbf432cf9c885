"""The server on Ray Serve, with two replicas: `serve run --app-dir examples/kuberay research:app`.

Each replica reads its settings from its node's environment: RAY_AGENTS_JOURNAL, which they must share, the
model's key, and any other RAY_AGENTS_* setting. KEYS_FILE has the callers' keys, and SERVER_NAMES the host
names that they use.
"""

import os

from ray import serve

from ray_agents.server.app import create_app


def build():
    return create_app(keys=os.environ["KEYS_FILE"], server_names=os.environ.get("SERVER_NAMES", "").split())


@serve.deployment(num_replicas=2, max_ongoing_requests=512)
@serve.ingress(build)
class Research:
    pass


app = Research.bind()
