# For `promtool test rules`: a healthy deployment raises no alert, and a sick one raises each.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'rpc_server_call_duration_seconds_count{ctxstore_service="session"}', values: 0+1000x70}
      - {series: 'rpc_server_call_duration_seconds_count{ctxstore_service="session", error_type="INTERNAL"}', values: 0+1x70}
      - {series: 'rpc_server_call_duration_seconds_count{job="another", error_type="INTERNAL"}', values: 0+1000x70}
      - {series: 'rpc_server_call_duration_seconds_bucket{ctxstore_operation="session.append", le="0.01"}', values: 0+999x70}
      - {series: 'rpc_server_call_duration_seconds_bucket{ctxstore_operation="session.append", le="+Inf"}', values: 0+1000x70}
      - {series: 'ctxstore_refusals_total{ctxstore_reason="SESSION_NOT_FOUND"}', values: 0+100x70}
      - {series: ctxstore_pool_wait_seconds_total, values: 0+1x70}
      - {series: ctxstore_jobs_delay_seconds, values: 1x70}
      - {series: ctxstore_job_duration_seconds_count, values: 0+10x70}
      - {series: 'ctxstore_job_duration_seconds_count{error_type="UNAVAILABLE"}', values: 0+1x70}
      - {series: ctxstore_erasures_unfinished, values: 0x60 1x10}
      - {series: ctxstore_audit_dropped_total, values: 5x70}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 70m, exp_samples: []}

  - name: sick
    interval: 1m
    input_series:
      - {series: 'rpc_server_call_duration_seconds_count{ctxstore_service="session"}', values: 0+1000x70}
      - {series: 'rpc_server_call_duration_seconds_count{ctxstore_service="session", error_type="INTERNAL"}', values: 0+20x70}
      - {series: 'rpc_server_call_duration_seconds_bucket{ctxstore_operation="session.append", le="0.5"}', values: 0+900x70}
      - {series: 'rpc_server_call_duration_seconds_bucket{ctxstore_operation="session.append", le="+Inf"}', values: 0+1000x70}
      - {series: 'ctxstore_refusals_total{ctxstore_reason="OVERLOADED"}', values: 0+100x70}
      - {series: ctxstore_pool_wait_seconds_total, values: 0+120x70}
      - {series: ctxstore_jobs_delay_seconds, values: 0+60x70}
      - {series: 'ctxstore_job_duration_seconds_count{error_type="UNAVAILABLE"}', values: 0+1x70}
      - {series: ctxstore_erasures_unfinished, values: 1x70}
      - {series: ctxstore_audit_dropped_total, values: 0+1x70}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 70m, exp_samples: [{labels: "{}", value: 8}]}
