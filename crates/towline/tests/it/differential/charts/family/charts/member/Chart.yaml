apiVersion: v2
name: member
version: 1.0.0
