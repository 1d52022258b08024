global: {tier: silver}
tags: {extras: false}
back: {enabled: true}
greeting: "{{ .Release.Name }} in {{ .Release.Namespace }}"
dropped: {by: default}
numbers: {whole: 3, large: 12345678, fraction: 0.5, octal: 0644, text: "1.10"}
words: {"yes": yes, blank: "", tilde: ~}
