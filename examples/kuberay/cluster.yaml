# A cluster for jobs, with its runs in PostgreSQL. It needs KubeRay 1.5.1 or later.
#
# kubectl create secret generic ray-agents-keys --from-literal=OPENAI_API_KEY=… \
#     --from-literal=RAY_AGENTS_JOURNAL=postgresql://…
# kubectl apply -f examples/kuberay/cluster.yaml
#
# Whoever submits a job needs the cluster's token, which KubeRay keeps in a Secret:
# export RAY_AUTH_MODE=token
# export RAY_AUTH_TOKEN=$(kubectl get secret ray-agents -o jsonpath='{.data.auth_token}' | base64 -d)
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray-agents
spec:
  rayVersion: "2.61.0"  # the image's
  authOptions: {mode: token}
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: ray-agents:0.2.0
            # Jobs run on the head, so only it needs the keys and the journal's URL.
            envFrom:
              - secretRef: {name: ray-agents-keys}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: agents
      replicas: 2  # agents reserve no CPU, so they do not make an autoscaler add nodes
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: ray-agents:0.2.0
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
