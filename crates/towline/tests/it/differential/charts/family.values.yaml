global: {tier: gold}
front: {replicas: 2, tag: 1234567}
numbers: {huge: 9007199254740993, exponent: 1e3, negative: -7}
words: {"off": off, date: 2030-01-02, quoted: "a: b # c"}
