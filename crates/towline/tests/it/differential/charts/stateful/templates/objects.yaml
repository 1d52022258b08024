{{- $old := lookup "v1" "Secret" .Release.Namespace "looked-up" }}
apiVersion: v1
kind: Secret
metadata: {name: looked-up}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
---
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData: {token: {{ randAlphaNum 16 | quote }}, size: {{ .Values.size }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
data:
  accounts: {{ dig "metadata" "name" "none" (lookup "v1" "ServiceAccount" .Release.Namespace "default") }}
---
{{- if eq .Values.size "large" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept-too
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
---
apiVersion: differential.test/v1
kind: Gadget
metadata: {name: {{ .Release.Name }}}
spec:
  {{ .Values.size }}: {ratio: 1.5, count: 10000000, parts: []}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Namespace }}-gadgets
  namespace: {{ .Release.Namespace }}
rules: [{apiGroups: [differential.test], resources: [gadgets], verbs: {{ toJson .Values.verbs }}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  serviceName: store
  selector: {matchLabels: {app: store}}
  template:
    metadata:
      labels: {app: store}
      annotations: {size: {{ .Values.size | sha256sum }}}
    spec:
      containers: [{name: main, image: example.com/store:1, envFrom: [{secretRef: {name: looked-up}}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
