workloads:
  agent:
    kind: DaemonSet
    extends: [ours]
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: ["dedicated:NoSchedule"]
    rollout: {unavailable: 25%}

  archive:
    kind: CronJob
    extends: [ours]
    schedule: "0 3 * * *"
    timeZone: Etc/UTC
    serviceAccount: archiver
    mounts: {/archive: {claim: archive}}

storageClasses:
  media-archive: {provisioner: kubernetes.io/no-provisioner, reclaim: Retain}

volumes:
  media-archive:
    size: 100Gi
    class: media-archive
    access: ReadWriteMany
    source: {nfs: {server: files.example.com, path: /media}}

claims:
  archive: {size: 100Gi, access: ReadWriteMany, volume: media-archive}

access:
  serviceAccounts:
    archiver: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/archiver"}}
  roles:
    log-reader:
      rules: [{resources: [pods, pods/log], verbs: [get, list]}]
      bindTo: [{group: support}]
  bindings:
    media-viewers: {clusterRole: view, subjects: [{group: editors}]}
  clusterRoles:
    media-metrics:
      labels: {example.com/media-monitoring: "true"}
      rules: [{urls: [/metrics], verbs: [get]}]
    media-monitoring:
      aggregate: [{labels: {example.com/media-monitoring: "true"}}]
      bindTo: [{serviceAccount: archiver}]
