# yaml-language-server: $schema=../../schema/towline.schema.json
#
# Google's Online Boutique demo (github.com/GoogleCloudPlatform/microservices-demo), described anew.
app: boutique
namespace: boutique

inputs:
  registry: {default: us-central1-docker.pkg.dev/online-boutique-ci/microservices-demo}
  tag: {default: v0.10.6}

templates:
  pod:
    replicas: 1
    selector: {app: "${self.name}"}
    token: true
    resources: {cpu: [100m, 200m], memory: [64Mi, 128Mi]}
    security:
      {user: 1000, group: 1000, fsGroup: 1000, nonRoot: true,
       readOnlyRoot: true, privileged: false, escalation: false, drop: [ALL]}
    probe: {startup: false, liveness: true, period: 10s, timeout: 1s, failures: 3}
  program:
    extends: [pod]
    image: ${registry}/${self.name}:${tag}
    container: server
    serviceAccount: true
  grpc:
    extends: [program]
    ports: {grpc: {named: false}}
    probe: {grpc: true}
  quickStop:
    rollout: {grace: 5s}
  meshed:
    podAnnotations: {sidecar.istio.io/rewriteAppHTTPProbers: "true"}

workloads:
  frontend:
    extends: [program, meshed]
    ports: {http: {port: 80, target: 8080, named: false}}
    probe:
      path: /_healthz
      delay: 10s
      readiness: {headers: {Cookie: shop_session-id=x-readiness-probe}}
      liveness: {headers: {Cookie: shop_session-id=x-liveness-probe}}
    env:
      PORT: 8080
      PRODUCT_CATALOG_SERVICE_ADDR: ${workloads.productcatalogservice.address}
      CURRENCY_SERVICE_ADDR: ${workloads.currencyservice.address}
      CART_SERVICE_ADDR: ${workloads.cartservice.address}
      RECOMMENDATION_SERVICE_ADDR: ${workloads.recommendationservice.address}
      SHIPPING_SERVICE_ADDR: ${workloads.shippingservice.address}
      CHECKOUT_SERVICE_ADDR: ${workloads.checkoutservice.address}
      AD_SERVICE_ADDR: ${workloads.adservice.address}
      SHOPPING_ASSISTANT_SERVICE_ADDR: shoppingassistantservice:80
      ENABLE_PROFILER: 0

  adservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 9555}}
    probe: {delay: 20s, period: 15s}
    resources: {cpu: [200m, 300m], memory: [180Mi, 300Mi]}
    env: {PORT: 9555}

  cartservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 7070}}
    probe: {delay: 15s}
    resources: {cpu: [200m, 300m]}
    env: {REDIS_ADDR: "${workloads.redis-cart.address}"}

  checkoutservice:
    extends: [grpc]
    ports: {grpc: {port: 5050}}
    env:
      PORT: 5050
      PRODUCT_CATALOG_SERVICE_ADDR: ${workloads.productcatalogservice.address}
      SHIPPING_SERVICE_ADDR: ${workloads.shippingservice.address}
      PAYMENT_SERVICE_ADDR: ${workloads.paymentservice.address}
      EMAIL_SERVICE_ADDR: ${workloads.emailservice.address}
      CURRENCY_SERVICE_ADDR: ${workloads.currencyservice.address}
      CART_SERVICE_ADDR: ${workloads.cartservice.address}

  currencyservice:
    extends: [grpc, quickStop]
    ports: {grpc: 7000}
    env: {PORT: 7000, DISABLE_PROFILER: 1}

  emailservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 5000, target: 8080}}
    probe: {period: 5s}
    env: {PORT: 8080, DISABLE_PROFILER: 1}

  paymentservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 50051}}
    env: {PORT: 50051, DISABLE_PROFILER: 1}

  productcatalogservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 3550}}
    env: {PORT: 3550, DISABLE_PROFILER: 1}

  recommendationservice:
    extends: [grpc, quickStop]
    ports: {grpc: {port: 8080}}
    probe: {period: 5s}
    resources: {memory: [220Mi, 450Mi]}
    env:
      PORT: 8080
      PRODUCT_CATALOG_SERVICE_ADDR: ${workloads.productcatalogservice.address}
      DISABLE_PROFILER: 1

  shippingservice:
    extends: [grpc]
    ports: {grpc: {port: 50051}}
    probe: {readiness: {period: 5s}}
    env: {PORT: 50051, DISABLE_PROFILER: 1}

  redis-cart:
    extends: [pod]
    image: redis:alpine
    container: redis
    ports: {tcp-redis: {port: 6379, named: false}}
    probe: {period: 5s}
    resources: {cpu: [70m, 125m], memory: [200Mi, 256Mi]}
    mounts: {/data: {empty: {}, name: redis-data}}

  loadgenerator:
    extends: [program, meshed, quickStop]
    container: main
    probe: false
    resources: {cpu: [300m, 500m], memory: [256Mi, 512Mi]}
    env: {FRONTEND_ADDR: "${workloads.frontend.address}", USERS: 10, RATE: 1}
    init:
      frontend-check:
        image: busybox:1.38.0@sha256:fd8d9aa63ba2f0982b5304e1ee8d3b90a210bc1ffb5314d980eb6962f1a9715d
        env: {FRONTEND_ADDR: "${workloads.frontend.address}"}
        command:
          - /bin/sh
          - -ec
          - !literal |
            for attempt in $(seq 12); do
              wget -q -O /dev/null "http://${FRONTEND_ADDR}" && exit 0
              sleep 10
            done
            exit 1

services:
  frontend-external: {workload: frontend, type: LoadBalancer}
