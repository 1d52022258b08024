# towline render            prints the objects
# towline apply --sandbox   tries them on a local control plane
# towline schema            prints a JSON Schema of this file, for your editor
app: NAME
namespace: HOME

inputs:
  # towline apply --set tag=1.29-alpine
  tag: {default: stable-alpine, about: The image tag to run}

workloads:
  web:
    image: nginxinc/nginx-unprivileged:${tag}
    ports:
      http: {port: 80, target: 8080}
    probe: {path: /}
    resources:
      cpu: [50m, 500m]  # [request, limit]
      memory: [64Mi, 128Mi]
    security: {restricted: true}
    env:
      LOG_LEVEL: info
    # ingress: {hosts: [www.example.com]}

# environments:
#   dev: {default: true, workloads: {web: {replicas: 1}}}
#   production: {cluster: {context: production}}
