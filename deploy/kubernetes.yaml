# Set the image and the brokers, then:
#   kubectl create secret generic streamnb --from-literal=token=$(openssl rand -hex 16)
#   kubectl apply -f deploy/kubernetes.yaml
# Each replica keeps its volume: its history has the messages that it scored, which late labels and erasures need.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamnb
spec:
  serviceName: streamnb
  podManagementPolicy: Parallel
  replicas: 2
  selector:
    matchLabels: {app: streamnb}
  template:
    metadata:
      labels: {app: streamnb}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8470"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set STREAMNB_* variables
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamnb
          image: streamnb:3.0.0
          args: [run, --kafka, "kafka:9092", --listen, "0.0.0.0:8470"]
          env:
            - name: STREAMNB_TOKEN
              valueFrom:
                secretKeyRef: {name: streamnb, key: token}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz/scoring, port: http}  # a pod can score while Kafka is away
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/streamnb}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamnb
spec:
  selector: {app: streamnb}
  ports:
    - {name: http, port: 8470, targetPort: http}
