# Each result is what `kubectl patch --local` of Kubernetes 1.34 gave at the pointer `at`.
objects:
  deployment:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: a
      finalizers: [p, q]
    spec:
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxSurge: 1}
      template:
        spec:
          volumes:
          - name: v
            emptyDir: {}
          tolerations:
          - {key: a}
          containers:
          - name: a
            args: [p]
            env:
            - {name: A, value: a}
            - {name: B}
            - {name: C}
            ports:
            - {containerPort: 1}
          - {name: b}
  service:
    apiVersion: v1
    kind: Service
    metadata: {name: a}
    spec:
      ports:
      - {port: 1, name: a}
      - {port: 2}
  cronJob:
    apiVersion: batch/v1
    kind: CronJob
    metadata: {name: a}
    spec:
      jobTemplate:
        spec:
          template:
            spec:
              containers:
              - {name: a, image: a}
  statefulSet:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: a}
    spec:
      volumeClaimTemplates:
      - metadata: {name: a}
  budget:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: a}
    spec:
      selector:
        matchLabels: {a: a}
cases:
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: B, value: b}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: A, value: a}, {name: B, value: b}, {name: C}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: D}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: D}, {name: A, value: a}, {name: B}, {name: C}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: C}, {name: D}, {name: A}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: B}, {name: C}, {name: D}, {name: A, value: a}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: B, $patch: delete}, {name: D}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: D}, {name: A, value: a}, {name: C}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: D}, {$patch: replace}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: D}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, env: [{name: A, value: null, valueFrom: {}}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: A, valueFrom: {}}, {name: B}, {name: C}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, $setElementOrder/env: [{name: C}, {name: B}, {name: A}]}]}}}}
  at: /spec/template/spec/containers/0/env
  result: [{name: C}, {name: B}, {name: A, value: a}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, args: [q]}]}}}}
  at: /spec/template/spec/containers/0/args
  result: [q]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, ports: [{containerPort: 1, name: a}, {containerPort: 2}]}]}}}}
  at: /spec/template/spec/containers/0/ports
  result: [{containerPort: 1, name: a}, {containerPort: 2}]
- object: deployment
  patch: {spec: {template: {spec: {containers: [{name: a, $patch: delete}, {name: c}]}}}}
  at: /spec/template/spec/containers
  result: [{name: c}, {name: b}]
- object: deployment
  patch: {spec: {template: {spec: {tolerations: [{key: b}]}}}}
  at: /spec/template/spec/tolerations
  result: [{key: b}]
- object: deployment
  patch: {spec: {template: {spec: {volumes: [{name: v, secret: {}}]}}}}
  at: /spec/template/spec/volumes
  result: [{emptyDir: {}, name: v, secret: {}}]
- object: deployment
  patch: {spec: {template: {spec: {volumes: [{name: v, secret: {}, $retainKeys: [name, secret]}]}}}}
  at: /spec/template/spec/volumes
  result: [{name: v, secret: {}}]
- object: deployment
  patch: {spec: {strategy: {type: Recreate, $patch: replace}}}
  at: /spec/strategy
  result: {type: Recreate}
- object: deployment
  patch: {spec: {strategy: {$patch: delete}}}
  at: /spec/strategy
  result: {}
- object: deployment
  patch: {spec: {strategy: {rollingUpdate: null}}}
  at: /spec/strategy
  result: {type: RollingUpdate}
- object: deployment
  patch: {metadata: {labels: {a: null, b: b}}}
  at: /metadata/labels
  result: {b: b}
- object: deployment
  patch: {metadata: {finalizers: [r, p]}}
  at: /metadata/finalizers
  result: [r, p, q]
- object: deployment
  patch: {metadata: {$deleteFromPrimitiveList/finalizers: [p]}}
  at: /metadata/finalizers
  result: [q]
- object: service
  patch: {spec: {ports: [{port: 1, nodePort: 3}]}}
  at: /spec/ports
  result: [{name: a, nodePort: 3, port: 1}, {port: 2}]
- object: cronJob
  patch: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, tty: true}]}}}}}}
  at: /spec/jobTemplate/spec/template/spec/containers
  result: [{image: a, name: a, tty: true}]
- object: statefulSet
  patch: {spec: {volumeClaimTemplates: [{metadata: {name: b}}]}}
  at: /spec/volumeClaimTemplates
  result: [{metadata: {name: b}}]
- object: budget
  patch: {spec: {selector: {matchLabels: {b: b}}}}
  at: /spec/selector
  result: {matchLabels: {b: b}}
