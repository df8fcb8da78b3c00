//! The client for EC2.

use std::time::SystemTime;

use super::*;
use crate::model::aws::InboundRule;

const VPC: NetworkFilter<'_> = NetworkFilter::Vpc("vpc-1");

#[tokio::test]
async fn subnets_are_read_from_every_page() {
    let server = MockAws::start(|request, n| {
        let subnet = json!({
            "subnetId": format!("subnet-{n}"),
            "availabilityZone": "eu-west-1a",
            "availableIpAddressCount": 250,
            "ipv6CidrBlockAssociationSet": [{"subnetId": "nested"}],
            "privateDnsNameOptionsOnLaunch": {"hostnameType": "ip-name"},
            "tagSet": [{"key": "kubernetes.io/role/elb", "value": ""}, {"key": "Name", "value": "a & b"}],
        });
        request.answer(xml(json!({"subnetSet": [subnet], "nextToken": (n == 0).then_some("a+b=")})))
    })
    .await;
    let tags = StringMap::from([("kubernetes.io/role/elb".into(), String::new()), ("Name".into(), "a & b".into())]);
    let first = Subnet { id: "subnet-0".into(), zone: "eu-west-1a".into(), is_edge: false, free_addresses: 250, tags };
    let second = Subnet { id: "subnet-1".into(), ..first.clone() };
    assert_eq!(server.sdk().subnets(VPC).await.unwrap(), [first, second]);
    let last = &server.seen()[1];
    assert_eq!(last.action, "ec2:DescribeSubnets");
    assert_eq!(["Filter.1.Value.1", "NextToken"].map(|name| last.field(name).unwrap()), ["vpc-1", "a+b="]);
}

#[tokio::test]
async fn a_security_group_is_not_taken_for_one_that_it_lets_in() {
    let permissions = json!([
        {"ipProtocol": "tcp", "fromPort": 80, "toPort": 443, "groups": [{"groupId": "sg-2"}]},
        {"ipProtocol": "udp", "fromPort": 53, "toPort": 53, "ipRanges": [{"cidrIp": "0.0.0.0/0"}]},
        {"ipProtocol": "-1", "ipRanges": [{"cidrIp": "10.0.0.0/8"}]},
    ]);
    let group = json!({"groupId": "sg-1", "ipPermissions": permissions});
    let server = MockAws::start(move |request, _| request.answer(xml(json!({"securityGroupInfo": [group]})))).await;
    let found = server.sdk().security_groups(VPC).await.unwrap();
    let inbound = [((80, 443), "sg-2"), ((0, u16::MAX), "10.0.0.0/8")];
    let inbound = inbound.map(|(ports, source)| InboundRule { ports, source: source.into() }).into();
    assert_eq!(found, [SecurityGroup { id: "sg-1".into(), tags: StringMap::new(), inbound }]);
}

#[tokio::test]
async fn failures_are_sorted_as_for_the_other_services() {
    let cases = [
        (403, "UnauthorizedOperation", AwsErrorKind::Denied, 1),
        (401, "AuthFailure", AwsErrorKind::Expired, 1),
        (503, "RequestLimitExceeded", AwsErrorKind::Throttled, 3),
        (400, "InvalidParameterValue", AwsErrorKind::Refused("InvalidParameterValue".into()), 1),
    ];
    for (status, code, kind, attempts) in cases {
        let server = MockAws::start(move |request, _| request.refuse(status, code, "no")).await;
        let error = server.sdk().subnets(VPC).await.unwrap_err();
        assert_eq!(error, AwsError { action: "ec2:DescribeSubnets".into(), kind, message: "no".into() });
        assert_eq!(server.seen().len(), attempts);
    }
}

#[tokio::test]
async fn half_an_answer_or_another_servers_is_not_an_empty_list() {
    let bodies = ["<DescribeSubnetsResponse><subnetSet>", "<html></html>", ""];
    futures::future::join_all(bodies.map(async |body| {
        let server = MockAws::start(move |_, _| (StatusCode::OK, body.into())).await;
        assert_eq!(server.sdk().subnets(VPC).await.unwrap_err().kind, AwsErrorKind::Unreachable, "{body}");
    }))
    .await;
}

#[test]
fn each_partition_has_its_own_endpoint() {
    let url = |region, fips| ec2::public_url(region, &SdkConfig::builder().use_fips(fips).build());
    assert_eq!(url("eu-west-1", false), "https://ec2.eu-west-1.amazonaws.com");
    assert_eq!(url("cn-north-1", false), "https://ec2.cn-north-1.amazonaws.com.cn");
    assert_eq!(url("us-east-1", true), "https://ec2-fips.us-east-1.amazonaws.com");
    assert_eq!(url("us-gov-west-1", true), "https://ec2.us-gov-west-1.amazonaws.com");
}

/// No emulator checks signatures, so the expected signature is botocore's for the same request.
#[test]
fn a_request_is_signed_as_aws_expects() {
    let keys = Credentials::new("id", "key", Some("token".into()), None, "test");
    let (url, form) = ("https://ec2.eu-west-1.amazonaws.com", "Action=DescribeSubnets&Version=2016-11-15");
    let request = ec2::signed(url, "eu-west-1", form.into(), keys, SystemTime::UNIX_EPOCH).unwrap();
    let signature = request.headers().get("authorization").unwrap().rsplit('=').next();
    assert_eq!(signature, Some("df4bed1e1e7cf4380c340ef4aef39aef49fac940262abe42c5bb6e1f19e199bd"));
    assert_eq!(request.headers().get("x-amz-security-token"), Some("token"));
}

#[tokio::test]
async fn subnets_beyond_the_regions_own_zones_are_told_apart() {
    let subnet =
        |zone: &str, outpost: Option<&str>| json!({"subnetId": zone, "availabilityZone": zone, "outpostArn": outpost});
    let subnets = json!({"subnetSet": [
        subnet("eu-west-1a", None),
        subnet("eu-west-1b", Some("arn:aws:outposts:eu-west-1:111122223333:outpost/op-1")),
        subnet("eu-west-1-dub-1a", None),
        subnet("eu-west-1-wl1-dub-wlz-1", None),
    ]});
    let server = MockAws::start(move |request, _| request.answer(xml(subnets.clone()))).await;
    let found = server.sdk().subnets(VPC).await.unwrap();
    assert_eq!(found.iter().map(|subnet| subnet.is_edge).collect_vec(), [false, true, true, true]);
}
