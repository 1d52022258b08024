# yaml-language-server: $schema=../../schema/towline.schema.json
#
# One program in parts. `-e dev` runs them all in one pod; `-e production` spreads them over two workloads.
# The Services keep their names either way. `towline env orders` prints what one part needs to run locally.
app: ledger
namespace: ledger

inputs:
  tag: {default: "2.4", remember: true}
  domain: {default: ledger.example.com}
  pr: {default: 0, type: integer, about: The pull request of a preview}

env: {LOG_LEVEL: info}
resources: {cpu: [100m, 1], memory: 256Mi}
ingress: {class: nginx, hosts: ["${domain}"]}

components:
  orders:
    group: sales
    port: 8001
    path: /orders
    probe: {path: /ready}
    env: {BILLING_URL: "http://${components.billing.address}"}
  billing:
    group: sales
    port: 8002
    path: /billing
    mounts: {/invoices: {claim: invoices}}
  mailer:
    env: {SMTP_PASSWORD: {secret: smtp, key: password, optional: true}}

claims:
  invoices: {size: 1Gi, access: ReadWriteMany}

workloads:
  backend:
    image: example.com/ledger:${tag}
    components: [orders, billing]
    ingress: true
  worker:
    image: example.com/ledger:${tag}
    components: [mailer]

environments:
  dev:
    default: true
    env: {LOG_LEVEL: debug}
    mono: {image: "example.com/ledger:${tag}", replicas: 1}
  preview:
    extends: [dev]
    namespace: ledger-pr-${pr}
    inputs: {domain: "pr-${pr}.ledger.example.com"}
    ephemeral: 72h
  production:
    conflicts: stop
    workloads:
      backend:
        autoscale: {min: 2, max: 10, cpu: 70}
        budget: true
        spread: [balanceZones, preferOnePerNode]
