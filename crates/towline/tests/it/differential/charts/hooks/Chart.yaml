apiVersion: v2
name: hooks
version: 1.0.0
