# MLflow, and HAProxy's ports 8404 and 9101, have no login. So other pods reach only the model's port.
# To let Prometheus or your own pods reach more, add a policy for them.

apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backmodel-stores
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [backmodel-mlflow, backmodel-db]}
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/is-ray-node: "yes"}
        - podSelector:
            matchLabels: {app: backmodel-mlflow}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backmodel-api
spec:
  podSelector:
    matchLabels: {app: backmodel-api}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: backmodel-api}
    # The model, and the dashboard that KubeRay's operator deploys it through. Both need a key.
    - ports: [{port: 8000}, {port: 8265}]
