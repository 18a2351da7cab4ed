# A Prometheus rule file. With the Prometheus operator, it is the `spec` of a PrometheusRule.
groups:
  - name: ctxstore
    rules:
      - alert: CtxstoreErrors
        expr: |
          sum by (ctxstore_service) (rate(rpc_server_call_duration_seconds_count{ctxstore_service!="", error_type!=""}[5m]))
            / sum by (ctxstore_service) (rate(rpc_server_call_duration_seconds_count{ctxstore_service!=""}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls to the {{ $labels.ctxstore_service }} service fail; its log has the cause

      - alert: CtxstoreSlowAppends
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(rpc_server_call_duration_seconds_bucket{ctxstore_operation="session.append"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of appends take more than 250 ms; check PostgreSQL's commit latency

      - alert: CtxstoreSheddingLoad
        expr: sum by (ctxstore_service) (rate(ctxstore_refusals_total{ctxstore_reason=~"OVERLOADED"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.ctxstore_service }} service turns calls away; add replicas

      - alert: CtxstorePoolExhausted
        expr: max by (ctxstore_service) (rate(ctxstore_pool_wait_seconds_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls to the {{ $labels.ctxstore_service }} service queue for connections; check PostgreSQL's load

      - alert: CtxstoreJobsWaiting
        expr: max by (ctxstore_service) (ctxstore_jobs_delay_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of the {{ $labels.ctxstore_service }} service has been due for over 10 minutes

      - alert: CtxstoreJobsFailing
        expr: |
          sum by (ctxstore_operation) (rate(ctxstore_job_duration_seconds_count{error_type!=""}[10m]))
            / sum by (ctxstore_operation) (rate(ctxstore_job_duration_seconds_count[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most attempts at {{ $labels.ctxstore_operation }} fail; `ctxstore jobs` shows why

      - alert: CtxstoreErasureUnfinished
        expr: max(ctxstore_erasures_unfinished) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: An erasure has not finished, so that user cannot write; run `ctxstore user erase` again

      - alert: CtxstoreAuditRecordsDropped
        expr: sum(increase(ctxstore_audit_dropped_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The audit trail has lost records
