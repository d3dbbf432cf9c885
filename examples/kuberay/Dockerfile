# From the repository's root: docker build -f examples/kuberay/Dockerfile -t ray-agents:0.2.0 .
FROM python:3.11-slim
# KubeRay's probes call wget, and `ray job submit` needs Ray's dashboard.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /src/
COPY ray_agents /src/ray_agents
COPY roles /src/roles
COPY skills /src/skills
# Keep this Ray in step with `rayVersion` in the manifests.
RUN pip install --no-cache-dir '/src[postgres,serve]' 'ray[serve]==2.61.0'
COPY examples/kuberay/research.py /app/
ENV PYTHONPATH=/app
