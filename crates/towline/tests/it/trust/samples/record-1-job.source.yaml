app: sample
inputs: {sql: {default: "create table a"}}
configs: {schema: {values: {sql: "${sql}"}}}
workloads:
  migrate: {kind: Job, image: "psql:1", env: {SQL: {config: schema, key: sql}}, files: {/up.sql: {content: "select 1"}}}
