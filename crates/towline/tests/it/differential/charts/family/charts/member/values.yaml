replicas: 1
tag: "1"
labels: {colour: blue, shape: round}
exported: {port: 8080}
