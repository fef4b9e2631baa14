apiVersion: v2
name: kedid
description: A gRPC daemon that runs Kedi programs
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
