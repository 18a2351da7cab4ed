# Lets `adk web`, `adk api_server` and `adk run` take ctxstore:// URIs. Add the same for ctxstores:// to use TLS.
services:
  - {scheme: ctxstore, type: session, class: ctxstore.adk.SessionService}
  - {scheme: ctxstore, type: memory, class: ctxstore.adk.MemoryService}
  - {scheme: ctxstore, type: artifact, class: ctxstore.adk.ArtifactService}
