# The group is gateway.k8s.aws.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
  - {name: edge}
  rules:
  - backendRefs:
    - {name: web, port: 80}
    filters:
    - type: ExtensionRef
      extensionRef: {group: elbv2.k8s.aws, kind: ListenerRuleConfiguration, name: login}
---
apiVersion: gateway.k8s.aws/v1
kind: ListenerRuleConfiguration
metadata:
  name: login
spec:
  actions:
  - type: jwt-validation
    jwtValidationConfig: {issuer: "https://id.example.com", jwksEndpoint: "https://id.example.com/keys"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
spec:
  gatewayClassName: alb
  listeners:
  - {name: https, port: 443, protocol: HTTPS, hostname: shop.example.com}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: NodePort
  ports:
  - port: 80
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: alb
spec:
  controllerName: gateway.k8s.aws/alb
