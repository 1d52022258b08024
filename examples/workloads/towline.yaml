# yaml-language-server: $schema=../../schema/towline.schema.json
#
# Every kind of workload, with config, storage and access. The teams' files hold more.
app: media
namespace: media
include: [teams/*.yaml]

pullSecrets: [registry]

templates:
  ours:
    image: example.com/media/${self.name}:3.1
    resources: {cpu: [50m, null], memory: [64Mi, 128Mi]}
    security: {restricted: true, user: 1000}

workloads:
  site:
    extends: [ours]
    ports: {http: 8080}
    probe: {path: /ready, liveness: {path: /alive}}
    rollout: {surge: 25%, preStop: 10s, grace: 1m}
    seed: [replicas]                      # set at creation, then left to `towline scale`
    envFrom: [{config: flags}]
    env:
      POD_IP: {field: status.podIP}
      GOMEMLIMIT: {resource: limits.memory}
      SESSION_KEY: {secret: session, key: key}
    files:
      /etc/site/motd: {content: Welcome, mode: 0444}
    mounts:
      /srv/pages: {config: pages}
      /var/log/site: {empty: {size: 100Mi}}
    init:
      warm: {image: "example.com/media/site:3.1", args: [warm]}
    sidecars:
      logs:
        image: example.com/media/logs:1
        ports: {metrics: {port: 9100, expose: false}}
        mounts: {/var/log/site: {empty: {size: 100Mi}, readOnly: true}}
    permissions: [{resources: [configmaps], verbs: [get, watch]}]
    needs: [data]

  search:
    kind: StatefulSet
    extends: [ours]
    replicas: 2
    ports: {grpc: 9000, gossip: 7946/udp}
    probe: {grpc: true}
    storage: {index: {size: 1Gi, path: /index}}
    patch: {spec: {podManagementPolicy: Parallel}}

  uploads:                                # a claim for one node gives one replica and Recreate
    extends: [ours]
    storage: {spool: {size: 1Gi, path: /spool}}

  thumbnails: {kind: ReplicaSet, extends: [ours]}
  toolbox: {kind: Pod, extends: [ours], command: [sleep, infinity], serviceAccount: archiver}
  reindex: {kind: Job, extends: [ours], retries: 2, deadline: 30m, needs: [search]}

configs:
  flags: {from: config/flags.env, values: {REGION: eu}}
  pages: {from: config/pages}

secrets:
  session: {values: {key: only-for-the-sandbox}}
  registry:
    type: kubernetes.io/dockerconfigjson
    values: {.dockerconfigjson: '{"auths": {}}'}

stacks:
  data: [search, reindex]
  all: [data, site, uploads]
