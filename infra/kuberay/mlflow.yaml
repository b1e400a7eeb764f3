# MLflow, with runs in PostgreSQL and artifacts on S3. It has no login: apply network.yaml too.

apiVersion: apps/v1
kind: Deployment
metadata:
  name: backmodel-mlflow
spec:
  selector:
    matchLabels: {app: backmodel-mlflow}
  template:
    metadata:
      labels: {app: backmodel-mlflow}
    spec:
      containers:
        - name: mlflow
          image: backmodel:cpu
          command:
            - mlflow
            - server
            - --backend-store-uri=postgresql+psycopg2://mlflow@backmodel-db/mlflow
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            # Any other Host header gets 403 from the API, though /health answers.
            - --allowed-hosts=backmodel-mlflow:*,localhost:*,127.0.0.1:*
          envFrom:
            - configMapRef: {name: backmodel}
            - secretRef: {name: backmodel-s3}
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: backmodel-db, key: password}
          ports:
            - containerPort: 5000
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: backmodel-mlflow
spec:
  selector: {app: backmodel-mlflow}
  ports:
    - port: 5000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backmodel-db
spec:
  serviceName: backmodel-db
  selector:
    matchLabels: {app: backmodel-db}
  template:
    metadata:
      labels: {app: backmodel-db}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: backmodel-db, key: password}
          ports:
            - containerPort: 5432
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=mlflow]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            # PostgreSQL refuses a folder that holds a volume's lost+found.
            - {name: data, mountPath: /var/lib/postgresql/data, subPath: postgres}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: backmodel-db
spec:
  clusterIP: None
  selector: {app: backmodel-db}
  ports:
    - port: 5432
