//! The objects through which the Prometheus Operator scrapes albscope, and alerts on it.

use super::{Installation, NAME, head};

const OPERATOR_API: &str = "monitoring.coreos.com/v1";

/// Each rule takes the maximum, since every replica reports every group.
const RULES: &str = r#"spec:
  groups:
    - name: albscope
      rules:
        - alert: IngressGroupBlocked
          expr: max by (group, namespace, culprit, code) (albscope_blocking_finding)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Group {{ $labels.group }} is blocked: {{ $labels.code }} {{ $labels.culprit }}"
            description: "No change to it reaches its ALB. `albscope audit {{ $labels.group }}` gives the fix."
        - alert: IngressGroupDegraded
          expr: max by (group) (albscope_group_state{state="degraded"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Some traffic of group {{ $labels.group }} goes wrong"
            description: "`albscope audit {{ $labels.group }}` gives the cause."
        - alert: AlbQuotaNearlyUsed
          expr: max by (load_balancer, group, quota) (albscope_alb_quota_used / ignoring (assumed) albscope_alb_quota_limit) >= 0.9
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "ALB {{ $labels.load_balancer }} uses {{ $value | humanizePercentage }} of its {{ $labels.quota }}"
        - alert: AlbscopeDataStale
          expr: absent(albscope_cluster_current == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "No replica of albscope has current data, so its other alerts are unreliable"
"#;

const ENGINE_RULE: &str = r#"        - alert: AlbscopeNotReconciling
          expr: absent(albscope_engine_leading == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No engine holds the Lease, so targets do not follow their pods"
"#;

pub(super) fn documents(Installation { source, namespace, .. }: &Installation<'_>) -> [String; 3] {
    let local = |api_version, kind| head(api_version, kind, Some(namespace), NAME);
    // An unready pod has stale data, which is what one of the alerts is about.
    let service = format!(
        "spec:
  selector: {{app.kubernetes.io/name: {NAME}}}
  publishNotReadyAddresses: true
  ports: [{{name: metrics, port: 8080, targetPort: metrics}}]
"
    );
    // Without honorLabels, albscope's own namespace would replace the culprit's.
    let monitor = format!(
        "spec:
  selector:
    matchLabels: {{app.kubernetes.io/name: {NAME}}}
  endpoints: [{{port: metrics, honorLabels: true}}]
"
    );
    [
        local("v1", "Service") + &service,
        local(OPERATOR_API, "ServiceMonitor") + &monitor,
        local(OPERATOR_API, "PrometheusRule") + RULES + if source.engine.act { ENGINE_RULE } else { "" },
    ]
}
