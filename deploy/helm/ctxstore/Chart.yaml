apiVersion: v2
name: ctxstore
description: The store where AI agents keep their context
type: application
version: 0.1.0
appVersion: "0.1.0"
# The first release in which gRPC probes and every field used here need no feature gate.
kubeVersion: ">=1.27.0-0"
