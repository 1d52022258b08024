apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "helpers.name" . }}
data:
  release: {{ pick .Release "Name" "Namespace" "Service" "Revision" "IsInstall" "IsUpgrade" | toJson | quote }}
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}-{{ .Chart.AppVersion }}
  template: {{ .Template.Name }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}/{{ .Capabilities.KubeVersion.Minor }}
  hasBudgets: {{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" | quote }}
  hasMonitors: {{ .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" | quote }}
  accounts: {{ dig "metadata" "name" "none" (lookup "v1" "ServiceAccount" .Release.Namespace "default") }}
  greeting: {{ tpl .Values.greeting . | quote }}
  values: {{ toJson .Values | quote }}
  {{- range $name, $number := .Values.numbers }}
  {{ $name }}: "{{ $number }} {{ kindOf $number }}"
  {{- end }}
---
# A document with nothing in it.
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: files}
    data:
      motd: {{ tpl (.Files.Get "files/motd.txt") . | quote }}
      {{- (.Files.Glob "files/conf/*").AsConfig | nindent 6 }}
  - apiVersion: v1
    kind: Secret
    metadata: {name: files, annotations: null}
    data:
      {{- (.Files.Glob "files/conf/*").AsSecrets | nindent 6 }}
    stringData: {tier: {{ .Values.global.tier }}}
{{- with .Values.dropped }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dropped}
data:
  script: |
    echo {{ .by }}
{{- end }}
