image: valkey/valkey:8
memory: 64mb
client: nobody
