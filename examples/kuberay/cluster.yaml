# kubectl create secret generic ray-agents-keys --from-literal=OPENAI_API_KEY=…
# kubectl apply -f examples/kuberay/cluster.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ray-agents-home
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray-agents
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: ray-agents:0.1.0
            # Jobs run on the head, so only it needs the keys and a disk that lasts.
            env:
              - {name: RAY_AGENTS_HOME, value: /data}
            envFrom:
              - secretRef: {name: ray-agents-keys}
            volumeMounts:
              - {name: home, mountPath: /data}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
        volumes:
          - name: home
            persistentVolumeClaim: {claimName: ray-agents-home}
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
              image: ray-agents:0.1.0
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
