//! A simulated account behind AWS's own protocols, so that the real SDK can be run against it.
//!
//! It serves rules on hosts, paths and headers, without auth actions or weights. The moto tests cover the rest.

pub mod decode;
pub mod encode;

use futures::FutureExt;

use super::*;

impl MockAws {
    /// `aws` has to answer at once, as the simulator does.
    pub(super) async fn of(aws: impl AwsWriter + Clone + 'static) -> Self {
        Self::start(move |request, _| match answer(&aws, request).now_or_never().unwrap() {
            Ok(result) if request.json.is_object() => request.answer(result),
            Ok(result) => request.answer(xml(result)),
            Err(AwsError { kind, message, .. }) => match kind {
                AwsErrorKind::Refused(code) => request.refuse(400, &code, &message),
                AwsErrorKind::NotFound if message.contains("does not exist") => {
                    request.refuse(400, "ValidationError", &message)
                }
                AwsErrorKind::NotFound => request.refuse(400, "ResourceNotFoundException", &message),
                AwsErrorKind::Throttled => request.refuse(400, "Throttling", &message),
                _ => request.refuse(503, "ServiceUnavailable", &message),
            },
        })
        .await
    }
}

fn list<T>(items: Vec<T>, encode: impl Fn(&T) -> Value) -> Value {
    items.iter().map(encode).collect()
}

async fn answer(aws: &impl AwsWriter, request: &AwsRequest) -> Result<Value, AwsError> {
    if let Some(write) = decode::write(request) {
        return aws.write(&write, None).await.map(|()| Value::Null);
    }
    let field = |name| request.field(name).unwrap();
    Ok(match request.operation.as_str() {
        "DescribeAccountLimits" => {
            let Quotas { certificates, rules, target_groups, targets } = aws.quotas().await?;
            let names = ["certificates", "rules", "target-groups", "targets"];
            let limits = names.into_iter().zip([certificates, rules, target_groups, targets]).collect_vec();
            let limit =
                |(what, most): &_| json!({"Name": format!("{what}-per-application-load-balancer"), "Max": most});
            json!({"Limits": list(limits, limit)})
        }
        "DescribeLoadBalancers" => json!({"LoadBalancers": list(aws.load_balancers().await?, encode::balancer)}),
        "DescribeLoadBalancerAttributes" => {
            let is_protected = aws.is_deletion_protected(&field("LoadBalancerArn")).await?;
            json!({"Attributes": [{"Key": "deletion_protection.enabled", "Value": is_protected}]})
        }
        "DescribeTags" => {
            let arns = request.arns();
            let tagged = |(arn, tags): &_| json!({"ResourceArn": arn, "Tags": encode::pairs(tags, "Key", "Value")});
            json!({"TagDescriptions": list(aws.tags(&arns).await?.into_iter().collect(), tagged)})
        }
        "DescribeListeners" => {
            json!({"Listeners": list(aws.listeners(&field("LoadBalancerArn")).await?, encode::listener)})
        }
        "DescribeListenerCertificates" => {
            json!({"Certificates": encode::listener_certificates(&find_listener(aws, &field("ListenerArn")).await?)})
        }
        "DescribeRules" => json!({"Rules": encode::rules(&find_listener(aws, &field("ListenerArn")).await?)}),
        "DescribeTargetGroups" => {
            let groups = aws.target_groups(request.field("LoadBalancerArn").as_deref()).await?;
            json!({"TargetGroups": list(groups, encode::target_group)})
        }
        "DescribeTargetHealth" => {
            json!({"TargetHealthDescriptions": list(aws.target_health(&field("TargetGroupArn")).await?, encode::target)})
        }
        "ListCertificates" => {
            let summary = |it: &_| encode::certificate(it, "SubjectAlternativeNameSummaries");
            json!({"CertificateSummaryList": list(aws.certificates().await?, summary)})
        }
        "DescribeCertificate" => {
            let certificate = aws.certificate(&field("CertificateArn")).await?;
            json!({"Certificate": encode::certificate(&certificate, "SubjectAlternativeNames")})
        }
        "DescribeStacks" => json!({"Stacks": list(aws.stacks().await?, encode::stack)}),
        "DescribeStackEvents" => {
            json!({"StackEvents": list(aws.stack_events(&field("StackName")).await?, encode::event)})
        }
        "GetTemplate" => json!({"TemplateBody": aws.template(&field("StackName")).await?}),
        "DescribeSubnets" => {
            json!({"subnetSet": list(aws.subnets(NetworkFilter::Vpc(&field("Filter.1.Value.1"))).await?, encode::subnet)})
        }
        other => panic!("the gateway does not serve {other}"),
    })
}

async fn find_listener(aws: &impl AwsWriter, arn: &str) -> Result<LiveListener, AwsError> {
    for balancer in aws.load_balancers().await? {
        if let Some(found) = aws.listeners(&balancer.arn).await?.into_iter().find(|it| it.arn == arn) {
            return Ok(found);
        }
    }
    Err(AwsError { action: "".into(), kind: AwsErrorKind::NotFound, message: format!("'{arn}' not found") })
}
