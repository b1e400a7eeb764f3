# One backlog, labelled on a cluster that lasts as long as that takes. A retry starts again.

apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: backmodel-batch
spec:
  # The cluster starts with no GPU, so the job is told how many workers to ask for.
  entrypoint: >-
    backmodel batch s3://my-bucket/backlog --examples task:tickets
    --out s3://my-bucket/labelled --workers 16 --cpus-per-worker 2 --gpus-per-worker 0.5
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    headGroupSpec:
      # The head runs the driver, which prepares the task, and no workers.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: backmodel:cuda
              envFrom: &settings
                - configMapRef: {name: backmodel}
                - secretRef: {name: backmodel-s3}
              env:  # for --examples task:NAME
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: backmodel-db, key: password}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: backmodel:cuda
                envFrom: *settings
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
