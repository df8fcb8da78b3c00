# The Gateway is deleted while its ALB is protected.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  deletionTimestamp: "2026-01-05T10:00:00Z"
  finalizers: [gateway.k8s.aws/alb]
spec:
  gatewayClassName: alb
  infrastructure:
    parametersRef: {group: gateway.k8s.aws, kind: LoadBalancerConfiguration, name: settings}
  listeners:
  - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.k8s.aws/v1
kind: LoadBalancerConfiguration
metadata:
  name: settings
spec:
  loadBalancerAttributes:
  - {key: deletion_protection.enabled, value: "true"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: alb
spec:
  controllerName: gateway.k8s.aws/alb
