memory: 256mb
