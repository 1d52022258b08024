{{- define "pod" -}}
{restartPolicy: Never, containers: [{name: main, image: "example.com/task:{{ .Values.tag }}"}]}
{{- end }}
