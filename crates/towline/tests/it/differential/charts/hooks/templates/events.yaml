{{- range $action := list "install" "upgrade" "rollback" "delete" }}
{{- range $moment := list "pre" "post" }}
{{- /* By name they would run in the opposite order, and by their weights as text in yet another. */}}
{{- range $name, $weight := dict "a" "10" "b" "9" "c" "-1" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $moment }}-{{ $action }}-{{ $name }}
  annotations:
    helm.sh/hook: {{ $moment }}-{{ $action }}
    helm.sh/hook-weight: {{ quote $weight }}
    {{- if eq $name "a" }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- else if eq $name "b" }}
    helm.sh/hook-delete-policy: before-hook-creation, hook-failed
    {{- end }}
data: {tag: {{ quote $.Values.tag }}, revision: {{ quote $.Release.Revision }}}
{{- end }}
{{- end }}
{{- end }}
