# yaml-language-server: $schema=../../schema/towline.schema.json
#
# A Helm chart and a kustomization beside a workload. It needs `helm`, and `kustomize` or `kubectl`.
app: store
namespace: store

charts:
  cache:
    chart: cache                          # a folder; or an archive, oci://..., or a name with `repo` and `version`
    release: sessions
    valuesFiles: [cache.values.yaml]
    values: {client: "${app}"}

manifests: [monitoring/]                  # a kustomization

workloads:
  web:
    image: example.com/web:1.0
    ports: {http: 8080}
    env: {CACHE: "sessions:6379"}
    needs: [cache]                        # its objects are healthy and its hooks done

environments:
  dev: {default: true}
  production:
    pinImages: [example.com/*]            # a moved tag deploys, and a rollback is exact
