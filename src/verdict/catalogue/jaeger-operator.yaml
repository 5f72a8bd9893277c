project: Jaeger Operator
version: "050e95a671"
sources: [jaegertracing/jaeger-operator/pkg/controller/jaeger/jaeger_controller.go]
---
- about: An instance whose parts were all applied
  is: Succeeded
  object: {apiVersion: jaegertracing.io/v1, kind: Jaeger, status: {phase: Running, version: 1.57.0}}
- about: A new instance
  is: Running
  object: {apiVersion: jaegertracing.io/v1, kind: Jaeger, spec: {strategy: allInOne}}
- about: Any error of a reconciliation shows as Failed, and is retried
  is: Running
  object: {apiVersion: jaegertracing.io/v1, kind: Jaeger, status: {phase: Failed}}
