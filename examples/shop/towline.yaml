# yaml-language-server: $schema=../../schema/towline.schema.json
#
# A web front end, an API, a database and its migration. The images are made up: the sandbox runs no containers.
app: shop
namespace: shop

inputs:
  tag: {default: "1.0", remember: true, about: The version of the shop's own images}
  domain: {default: shop.example.com, about: The public host name}
  dbPassword: {default: only-for-the-sandbox, secret: true}
  route: {default: true, type: boolean, about: Publish it with TLS. That needs the Gateway API and cert-manager}

env:
  LOG_LEVEL: info

templates:
  ours:
    image: example.com/shop/${self.name}:${tag}
    resources: {cpu: [50m, 500m], memory: [64Mi, 256Mi]}
    security: {restricted: true, user: 1000, readOnlyRoot: true}
  usesDatabase:
    env:
      DB_ADDRESS: ${workloads.db.address}
      DB_PASSWORD: {secret: db-login, key: password}

workloads:
  web:
    extends: [ours]
    ports: {http: {port: 80, target: 8080}}
    probe: {path: /ready}
    env:
      API_URL: http://${workloads.api.address}
    files:
      /etc/shop/web.toml: {from: config/web.toml}

  api:
    extends: [ours, usesDatabase]
    ports: {http: 8080}
    probe: {path: /ready}
    needs: [migrate]

  migrate:
    kind: Job
    extends: [ours, usesDatabase]
    image: example.com/shop/api:${tag}
    args: [migrate]
    needs: [db]

  db:
    kind: StatefulSet
    image: postgres:17
    ports: {sql: 5432}
    probe: {exec: [pg_isready, -U, postgres]}
    env:
      POSTGRES_PASSWORD: {secret: db-login, key: password}
    storage:
      data: {size: 1Gi, path: /var/lib/postgresql/data, subPath: postgres}

secrets:
  db-login:
    values: {password: "${dbPassword}"}

certificates:
  shop: {enabled: "${route}", issuer: sandbox, dnsNames: ["${domain}"]}

routes:
  shop:
    enabled: ${route}
    gateway: {class: sandbox}
    hosts: ["${domain}"]
    certificate: shop
    rules: [{to: [web]}]
