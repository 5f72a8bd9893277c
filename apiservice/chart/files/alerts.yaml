# Prometheus rules. The chart wraps them in a PrometheusRule; without the operator, load this file as it is.
groups:
- name: kube-operations
  rules:
  - alert: KubeOperationsUnavailable
    # This metric is kube-apiserver's.
    expr: max(aggregator_unavailable_apiservice{name="v1.kube-operations.dev"}) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: kube-apiserver cannot reach kube-operations.
      description: Until it can, no namespace finishes deleting. Run `kubectl op doctor`.
  - alert: KubeOperationsNotScraped
    expr: absent(kube_operations_watchers)
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Prometheus has no metrics from kube-operations.
      description: Either no replica runs, or none can be scraped. The alerts on its own metrics cannot fire.
  - alert: KubeOperationsServerErrors
    expr: sum(rate(kube_operations_requests_total{code=~"5.."}[5m])) / sum(rate(kube_operations_requests_total[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: kube-operations is failing requests.
      description: "{{ $value | humanizePercentage }} of its answers are server errors. Its log names the cause."
  - alert: KubeOperationsUnreadableRecords
    expr: max(kube_operations_unreadable_records) > 0
    # Longer than an upgrade, during which old replicas may meet newer records.
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Some stored Operations cannot be read.
      description: "{{ $value }} records are damaged or of a newer format. After a downgrade, upgrade again."
  - alert: KubeOperationsSetAside
    expr: sum(increase(kube_operations_set_aside_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: The handling of an Operation panicked.
      description: It ended as OutcomeUnknown, with no rollback. This is a bug; report it with the server's log.
  - alert: KubeOperationsBudgetShort
    # Eviction keeps a quarter of the shared budgets free, but lets a namespace and the observed Operations fill theirs.
    expr: |
      max by (budget) (
        kube_operations_budget_used_bytes{budget!~"namespace|observed"} / kube_operations_budget_limit_bytes > 0.85
        or kube_operations_budget_used_bytes / kube_operations_budget_limit_bytes > 1.25
      )
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A budget of kube-operations is nearly used up.
      description: "The budget {{ $labels.budget }} is at {{ $value | humanizePercentage }}. Run `kubectl op doctor`."
  - alert: KubeOperationsStoreRefusing
    expr: sum by (budget) (increase(kube_operations_store_refusals_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Deploys are refused for lack of storage.
      description: "No more history can go from the budget {{ $labels.budget }}. Run `kubectl op doctor`."
  # In the next two, a series begins with its first count, which increase() alone would miss.
  - alert: KubeOperationsOutcomeUnknown
    expr: |
      count(
        increase(kube_operations_verdicts_total{reason="OutcomeUnknown"}[15m]) > 0
        or (kube_operations_verdicts_total{reason="OutcomeUnknown"} unless kube_operations_verdicts_total offset 15m)
      )
    labels: {severity: warning}
    annotations:
      summary: An Operation ended without knowing whether its change was written.
      description: Find it with `kubectl get operations --all-namespaces`, and check its targets.
  - alert: KubeOperationsNotificationsDropped
    expr: |
      count by (sink) (
        increase(kube_operations_notifications_total{result="dropped"}[15m]) > 0
        or (kube_operations_notifications_total{result="dropped"} unless kube_operations_notifications_total offset 15m)
      )
    labels: {severity: warning}
    annotations:
      summary: Notifications were dropped for good.
      description: See `kubectl describe notificationsink {{ $labels.sink }}`.
  - alert: KubeOperationsArchiveFailing
    expr: max(kube_operations_archive_failing) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Verdicts cannot be written to the archive.
      description: Deploys go on, and their verdicts stay owed. `kubectl op doctor` names the cause.
  - alert: KubeOperationsArchiveDropped
    expr: sum(increase(kube_operations_archive_dropped_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Operations were removed before the archive had them.
      description: The room in etcd for owed verdicts ran out. The server's log names each one that was lost.
