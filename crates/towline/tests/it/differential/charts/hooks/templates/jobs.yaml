apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ randAlphaNum 6 | lower }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec: {{ include "pod" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tasks
  annotations: {helm.sh/hook: "pre-install, pre-upgrade, pre-delete"}
---
apiVersion: v1
kind: Pod
metadata:
  name: farewell
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: "5", helm.sh/hook-delete-policy: hook-succeeded}
spec: {{ include "pod" . }}
---
apiVersion: v1
kind: Pod
metadata:
  name: test
  annotations: {helm.sh/hook: test}
spec: {{ include "pod" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: setup-{{ .Release.Revision }}
spec:
  template:
    spec: {{ include "pod" . }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {tag: {{ quote .Values.tag }}}
