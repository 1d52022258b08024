app: sample
namespace: saved-sample
inputs: {token: {secret: true}}
secrets: {login: {values: {token: "${token}"}}}
workloads: {web: {image: "web:1", replicas: 1, seed: [replicas], env: {TOKEN: {secret: login, key: token}}}}
