tags: {extras: true}
back: {enabled: false}
front: {replicas: 1, labels: {colour: null}}
dropped: null
