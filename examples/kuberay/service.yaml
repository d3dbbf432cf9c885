# The server, with two replicas and its runs in PostgreSQL. It needs KubeRay 1.5.1 or later.
#
# kubectl create secret generic ray-agents-keys --from-literal=OPENAI_API_KEY=… \
#     --from-literal=RAY_AGENTS_JOURNAL=postgresql://…
# kubectl create secret generic ray-agents-callers --from-file=keys.toml
# kubectl apply -f examples/kuberay/service.yaml
#
# Callers then use http://research-serve-svc:8000, with a key from keys.toml.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: research
spec:
  serveConfigV2: |
    applications:
      - name: research
        import_path: research:app
        route_prefix: /
        deployments:
          - name: Research
            num_replicas: 2
            max_replicas_per_node: 1
  rayClusterConfig:
    rayVersion: "2.61.0"  # the image's
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # keeps the replicas on the workers
      template:
        spec:
          containers:
            - name: head
              image: ray-agents:0.2.0
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
    workerGroupSpecs:
      - groupName: agents
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: ray-agents:0.2.0
                env:
                  - {name: KEYS_FILE, value: /callers/keys.toml}
                  - {name: SERVER_NAMES, value: research-serve-svc}  # add your own, with spaces between
                envFrom:
                  - secretRef: {name: ray-agents-keys}
                volumeMounts:
                  - {name: callers, mountPath: /callers, readOnly: true}
                resources:
                  requests: {cpu: "4", memory: 8Gi}
                  limits: {cpu: "4", memory: 8Gi}
            volumes:
              - name: callers
                secret: {secretName: ray-agents-callers}
