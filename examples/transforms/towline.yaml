# yaml-language-server: $schema=../../schema/towline.schema.json
#
# A vendor's manifests, adjusted without editing them.
app: edge
namespace: edge

manifests:
  - {name: vendor, path: vendor/, drop: [ConfigMap/proxy-dashboard]}

services:
  proxy: {workload: proxy, external: true}

existing:
  licence: {object: ConfigMap/licence, create: {data: {tier: free}}}   # made once, then someone else's

pipelines:
  house-rules:
    - setLabel: {example.com/team: edge}
    - setAllEnv: {TZ: UTC}

transforms:
  - steps: [house-rules]
  - match: {kind: Deployment, name: proxy}
    steps:
      - withoutContainer: telemetry
      - setEnv: {env: {TIER: "${existing.licence.data.tier}"}}
      - setResources: {cpu: [100m, 1], memory: 128Mi}
      - append: {path: "spec.template.spec.containers[proxy].args", value: --quiet}
      - merge: {spec: {revisionHistoryLimit: 3}}
  - match: {kind: Deployment}
    when: create
    steps: [{seedReplicas: 2}, pruneEmpty]

delivery:
  - match: {kind: ConfigMap, name: proxy}
    update: never                         # operators tune it in the cluster

commands:
  flush: {in: Deployment/proxy, run: [proxy, flush]}   # towline run flush
