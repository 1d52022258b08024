apiVersion: v2
name: family
version: 1.2.3
appVersion: "4.5"
kubeVersion: ">=1.25.0-0"
dependencies:
  - {name: helpers, version: 1.0.0}
  - {name: member, version: 1.0.0, alias: front, import-values: [{child: exported, parent: imported}]}
  - {name: member, version: 1.0.0, alias: back, condition: back.enabled}
  - {name: member, version: 1.0.0, alias: extra, tags: [extras]}
