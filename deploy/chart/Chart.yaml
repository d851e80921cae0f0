apiVersion: v2
name: justright
description: Right-size Kubernetes workloads with VerticalPodAutoscaler recommendations
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [autoscaling, cost, resources, vpa]
