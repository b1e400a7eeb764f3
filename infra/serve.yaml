# The server, for a Ray cluster that is already running:
#
#     serve run infra/serve.yaml
#
# `args` takes the settings in docs/serving.md. Paths are read on the replicas' nodes.

http_options:
  # Any other host needs BACKMODEL_API_KEY in the cluster's environment, or `allow_anonymous`.
  host: 127.0.0.1
  port: 8000

applications:
  - name: backmodel
    route_prefix: /
    import_path: serving.app:build
    args: &args
      model: models:/back@champion
      tasks: {}  # Such as {tickets: /data/examples.csv}
      # With several nodes, stored tasks need PostgreSQL, here or in BACKMODEL_TASKS_URI:
      # tasks_uri: postgresql://USER@HOST/DATABASE
      min_replicas: 1
      max_replicas: 3
      gpus_per_replica: 0
      limits:
        seconds: 60

  # This gives one route replicas of its own, which scale apart from the others.
  # Without it, those above answer that route too.
  - name: zero-shot
    route_prefix: /v1/zero-shot
    import_path: serving.app:build
    args:
      <<: *args
      tasks: {}
      max_replicas: 2
