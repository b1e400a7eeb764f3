# The champion behind the Service backmodel-api-serve-svc, port 8000. It follows promotions.

apiVersion: ray.io/v1
kind: RayService
metadata:
  name: backmodel-api
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: backmodel
        route_prefix: /
        import_path: serving.app:build
        args: &args
          model: models:/back@champion
          min_replicas: 2
          max_replicas: 8
          cpus_per_replica: 1
      # Zero-shot requests have replicas of their own, which scale apart from the others.
      - name: zero-shot
        route_prefix: /v1/zero-shot
        import_path: serving.app:build
        args: *args
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        metadata: &pod
          labels: {app: backmodel-api}
        spec:
          containers:
            - name: head
              image: backmodel:cpu
              envFrom: &settings
                - configMapRef: {name: backmodel}
              env: &serving
                # HAProxy in place of Serve's Python proxy. The two switches help only together.
                - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "1"}
                - {name: RAY_SERVE_THROUGHPUT_OPTIMIZED, value: "1"}
                # Without this, a request or an answer of over 4 MiB fails.
                - {name: RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH, value: "1073741824"}
                - name: BACKMODEL_API_KEY
                  valueFrom:
                    secretKeyRef: {name: backmodel-api, key: key}
                # Without it, the task routes are off.
                - name: BACKMODEL_ADMIN_KEY
                  valueFrom:
                    secretKeyRef: {name: backmodel-api, key: admin-key, optional: true}
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: backmodel-db, key: password}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
        rayStartParams: {}
        template:
          metadata: *pod
          spec:
            # Longer than HAProxy's drain of 30 s and a request's time-out of 60 s.
            terminationGracePeriodSeconds: 120
            containers:
              - name: worker
                image: backmodel:cpu
                envFrom: *settings
                env: *serving
                resources:
                  limits: {cpu: "4", memory: 10Gi}
