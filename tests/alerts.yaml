# For `promtool test rules`: each of the chart's alerts fires on its cause, and none on a healthy server.
rule_files: [../apiservice/chart/files/alerts.yaml]
tests:
- name: a healthy server, with old counts and a brief outage
  interval: 1m
  input_series:
  - {series: 'aggregator_unavailable_apiservice{name="v1.kube-operations.dev"}', values: 0x58 1}
  - {series: kube_operations_watchers, values: 0x60}
  - {series: 'kube_operations_requests_total{code="200"}', values: 0+100x60}
  - {series: 'kube_operations_requests_total{code="503"}', values: 0+1x60}
  - {series: kube_operations_unreadable_records, values: 0x50 1x10}
  - {series: kube_operations_set_aside_total, values: 1x60}
  - {series: 'kube_operations_budget_used_bytes{budget="stored"}', values: 75x60}
  - {series: 'kube_operations_budget_limit_bytes{budget="stored"}', values: 100x60}
  - {series: 'kube_operations_budget_used_bytes{budget="observed"}', values: 101x60}
  - {series: 'kube_operations_budget_limit_bytes{budget="observed"}', values: 100x60}
  - {series: 'kube_operations_store_refusals_total{budget="stored"}', values: 1x60}
  - {series: 'kube_operations_verdicts_total{reason="OutcomeUnknown"}', values: 1x60}
  - {series: 'kube_operations_verdicts_total{reason="Timeout"}', values: 0+1x60}
  - {series: 'kube_operations_notifications_total{sink="chat",result="dropped"}', values: 1x60}
  - {series: 'kube_operations_notifications_total{sink="chat",result="failed"}', values: 0+1x60}
  - {series: kube_operations_archive_failing, values: 0x55 1x5}
  - {series: kube_operations_archive_dropped_total, values: 1x60}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 59m, exp_samples: []}

- name: no server
  interval: 1m
  input_series:
  - {series: 'aggregator_unavailable_apiservice{name="v1.kube-operations.dev"}', values: 1x15}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 15m
    exp_samples:
    - {labels: '{alertname="KubeOperationsUnavailable"}', value: 1}
    - {labels: '{alertname="KubeOperationsNotScraped"}', value: 1}

- name: a server in trouble, with a series that is new and one that grows
  interval: 1m
  input_series:
  - {series: kube_operations_watchers, values: 0x60}
  - {series: 'kube_operations_requests_total{code="200"}', values: 0+100x60}
  - {series: 'kube_operations_requests_total{code="503"}', values: 0+10x60}
  - {series: kube_operations_unreadable_records, values: 1x60}
  - {series: kube_operations_set_aside_total, values: 0x55 1x5}
  - {series: 'kube_operations_budget_used_bytes{budget="stored"}', values: 88x60}
  - {series: 'kube_operations_budget_limit_bytes{budget="stored"}', values: 100x60}
  - {series: 'kube_operations_budget_used_bytes{budget="observed"}', values: 140x60}
  - {series: 'kube_operations_budget_limit_bytes{budget="observed"}', values: 100x60}
  - {series: 'kube_operations_store_refusals_total{budget="stored"}', values: 0x55 1x5}
  - {series: 'kube_operations_verdicts_total{reason="OutcomeUnknown"}', values: _x55 1x5}
  - {series: 'kube_operations_notifications_total{sink="chat",result="dropped"}', values: _x55 1x5}
  - {series: 'kube_operations_notifications_total{sink="audit",result="dropped"}', values: 1x55 2x5}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 59m
    exp_samples:
    - {labels: '{alertname="KubeOperationsServerErrors"}', value: 1}
    - {labels: '{alertname="KubeOperationsUnreadableRecords"}', value: 1}
    - {labels: '{alertname="KubeOperationsSetAside"}', value: 1}
    - {labels: '{alertname="KubeOperationsBudgetShort"}', value: 2}
    - {labels: '{alertname="KubeOperationsStoreRefusing"}', value: 1}
    - {labels: '{alertname="KubeOperationsOutcomeUnknown"}', value: 1}
    - {labels: '{alertname="KubeOperationsNotificationsDropped"}', value: 2}

- name: an archive that has been away for too long
  interval: 1m
  input_series:
  - {series: kube_operations_watchers, values: 0x60}
  - {series: kube_operations_archive_failing, values: 1x60}
  - {series: kube_operations_archive_dropped_total, values: 0x55 1x5}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 59m
    exp_samples:
    - {labels: '{alertname="KubeOperationsArchiveFailing"}', value: 1}
    - {labels: '{alertname="KubeOperationsArchiveDropped"}', value: 1}
