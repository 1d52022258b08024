# yaml-language-server: $schema=../../schema/towline.schema.json
#
# Routes, TLS and network policy. It needs the Gateway API and cert-manager, or the sandbox's stand-ins for them.
app: portal
namespace: portal

inputs:
  domain: {default: portal.example.com}
  gatewayClass: {default: sandbox}
  issuer: {default: sandbox}

workloads:
  web:
    image: example.com/portal/web:1
    ports: {http: {port: 80, target: 8080}}   # with no `probe`, a pod is ready once 8080 is open
    network: {from: [anywhere], to: [db, dns]}
  web-next:
    image: example.com/portal/web:2
    ports: {http: {port: 80, target: 8080}}
    replicas: 1
    ingress: {hosts: ["next.${domain}"], certificate: portal}
  db:
    kind: StatefulSet
    image: postgres:17
    ports: {sql: 5432}
    mounts: {/tls: {certificate: portal}}
    network:
      from: [web, web-next, {namespace: monitoring, pods: {app: exporter}, ports: 5432}]
      to: [dns, {cidr: 192.0.2.0/24, ports: 443}]
  syslog:
    image: example.com/portal/syslog:1
    ports: {syslog: 5514/udp}

services:
  web-public: {workload: web, type: LoadBalancer, sourceRanges: [198.51.100.0/24]}
  payments: {externalName: payments.example.com}

gateway: {class: "${gatewayClass}"}

certificates:
  portal: {issuer: "${issuer}", dnsNames: ["${domain}", "*.${domain}"], duration: 90d}

routes:
  portal:
    hosts: ["${domain}", "www.${domain}"]
    certificate: portal
    rules:
      - name: archive
        paths: [/archive]
        to:
          - {endpoints: ["192.0.2.10:8080", "192.0.2.11:8080"], weight: 3}
          - {endpoints: ["legacy.example.com:8080"], weight: 1}
        timeouts: {request: 30s}
      - name: canary
        to: [{workload: web, weight: 9}, {workload: web-next, weight: 1}]
  redirect:
    hosts: ["${domain}"]
    rules:
      - filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]
  sql:
    rules: [{type: tcp, to: [db]}]
  syslog:
    port: 514
    rules: [{type: udp, to: [syslog]}]
