apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "helpers.name" . }}
  labels: {{ toJson .Values.labels }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Chart.Name }}}
  template:
    metadata:
      labels: {app: {{ .Chart.Name }}, tier: {{ .Values.global.tier }}}
    spec:
      containers:
        - name: main
          image: "example.com/member:{{ .Values.tag }}"
          env:
          resources: {limits: {cpu: 0.5, memory: 1024Mi}}
          volumeMounts: [{name: files, mountPath: /files}]
      volumes:
        - {name: files, configMap: {name: files, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "helpers.name" . }}
  namespace: {{ .Release.Namespace }}
spec:
  type: NodePort
  selector: {app: {{ .Chart.Name }}}
  ports: [{name: http, port: {{ .Values.exported.port }}, nodePort: null}]
