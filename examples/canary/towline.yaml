# yaml-language-server: $schema=../../schema/towline.schema.json
#
# A release that is tried on a share of the traffic first. In the sandbox:
#
#   towline apply -f examples/canary --sandbox --yes
#   towline apply -f examples/canary --sandbox --yes --set tag=2        # stops at `approve`
#   towline canary continue -f examples/canary --sandbox
#   towline apply -f examples/canary --sandbox --yes --set tag=crash    # is aborted
app: news
namespace: news

inputs:
  tag: {default: "1", remember: true}

workloads:
  web:
    image: example.com/news/web:${tag}
    replicas: 4
    ports: {http: 8080}
    probe: {path: /ready}
    env:
      BANNER: {config: site, key: banner}
  smoke:
    kind: Job
    image: example.com/news/smoke:1
    args: ["http://$(TOWLINE_CHECK_ADDRESS)/"]

configs:
  site:
    values: {banner: "Version ${tag}"}

routes:
  news:
    gateway: {class: sandbox}
    hosts: [news.example.com]
    rules: [{to: [web]}]

checks:
  smoke: {job: smoke}

canary:
  workloads: [web]
  steps: [10%, {check: [smoke]}, {watch: 5s}, 50%, approve]
  settle: 1s
