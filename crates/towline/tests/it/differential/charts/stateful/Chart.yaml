apiVersion: v2
name: stateful
version: 1.0.0
