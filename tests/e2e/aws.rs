//! The AWS side, read through the real SDK from moto and ministack.

use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::emulator::{Emulator, REGION};
use crate::lab::Lab;
use crate::report::Report;
use crate::scenario::{self, CULPRIT};
use crate::terminal::Terminal;

const RSA: &str = "rsa:2048";
const EC: &str = "ec -pkeyopt ec_paramgen_curve:prime256v1";
const STACK: &str = "kube-ingress-aws-controller-lab-1";

/// One test, since the three servers take longer to start than all of it takes to run.
#[test]
#[ignore = "needs a kube-apiserver, moto and ministack: run with --ignored"]
fn albs_certificates_and_a_rolled_back_stack_are_seen() {
    let (lab, moto, ministack) = thread::scope(|scope| {
        let (moto, ministack) = (scope.spawn(Emulator::moto), scope.spawn(Emulator::ministack));
        (Lab::start(), moto.join().unwrap(), ministack.join().unwrap())
    });
    lab.grant_everything();
    stage_lbc(&lab, &moto);
    stage_kiac(&lab, &moto, &ministack);
    // Neither the region nor the cluster's name is given: the Ingresses' addresses lead to both.
    let albscope = |args: &[&str]| {
        let mut command = lab.albscope(args);
        command.args(["--aws-rate", "50"]);
        command.env("AWS_ENDPOINT_URL", moto.url()).env("AWS_ENDPOINT_URL_CLOUDFORMATION", ministack.url());
        command
    };

    let report = Report::of(&mut albscope(&["audit", "-o", "json", "--require", "aws"]));
    assert_eq!((report.status, report.unchecked("aws")), (1, None), "{:#}", report.json);
    check_lbc(&report);
    check_kiac(&report);
    check_screens(&albscope(&[]));

    let elsewhere = Report::of(&mut albscope(&["audit", "-o", "json", "--region", "eu-west-1"]));
    assert_eq!(elsewhere.unchecked("aws"), Some("wrong-account"));
    assert!(elsewhere.faults().all(|finding| finding["code"] != "address-alb-gone"), "{:#}", elsewhere.json);
}

/// Group `edge`, whose ALB lacks the certificate of `cart`; an address of no ALB; an orphan; a stranger.
fn stage_lbc(lab: &Lab, moto: &Emulator) {
    let web = moto.certificate("web.example.com", 200, RSA);
    let blog = moto.certificate("blog.example.com", 9, EC);
    let cart = moto.certificate("cart.example.com", 200, EC);
    let tags = |cluster, group| [("elbv2.k8s.aws/cluster", cluster), ("ingress.k8s.aws/stack", group)];
    let response = json!({"StatusCode": "404", "ContentType": "text/plain"});
    let not_found = json!({"Type": "fixed-response", "FixedResponseConfig": response});
    let edge = alb(moto, "k8s-edge", &tags("lab", "edge"), &[&web, &blog], &not_found);
    alb(moto, "k8s-retired", &tags("lab", "retired"), &[&web], &not_found);
    alb(moto, "k8s-stranger", &tags("another", "edge"), &[&web], &not_found);

    lab.apply(json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "alb"},
                     "spec": {"controller": "ingress.k8s.aws/alb"}}));
    let gone = format!("k8s-gone-1.{REGION}.elb.amazonaws.com");
    let members = [
        ("web", "edge", &*web, &edge),
        ("blog", "edge", "", &edge),
        ("cart", "edge", &cart, &edge),
        ("old", "old", &web, &gone),
    ];
    for (name, group, certificate, address) in members {
        let mut annotations = json!({
            "alb.ingress.kubernetes.io/group.name": group,
            "alb.ingress.kubernetes.io/listen-ports": r#"[{"HTTPS": 443}]"#,
        });
        if !certificate.is_empty() {
            annotations["alb.ingress.kubernetes.io/certificate-arn"] = certificate.into();
        }
        publish(lab, name, "alb", &annotations, address);
    }
}

fn check_lbc(report: &Report) {
    let names: Vec<_> = report.list("loadBalancers").map(|alb| &alb["name"]).collect();
    assert_eq!(names, ["k8s-edge", "k8s-retired", "kube-ing-LB"]);
    let edge = report.named("loadBalancers", "k8s-edge");
    assert_eq!((&edge["group"], &edge["certificates"]), (&json!("edge"), &json!({"used": 1, "limit": 25})));
    let brief = |it: &Value| json!([it["domains"], it["default"], it["validity"], it["neededBy"]]);
    assert_eq!(
        Value::from_iter(edge["attachments"].as_array().unwrap().iter().map(brief)),
        json!([
            [["web.example.com"], true, "valid", [{"ingress": "default/web", "member": {"kind": "Ingress", "name": "default/web"}, "explicit": true}]],
            [["blog.example.com"], false, "expiring", [{"ingress": "default/blog", "member": {"kind": "Ingress", "name": "default/blog"}, "explicit": false}]],
        ])
    );
    assert_eq!(report.finding("address-lacks-certificate")["ingress"], "default/cart");
    assert_eq!(report.finding("address-alb-gone")["ingress"], "default/old");
    assert!(report.finding("alb-orphaned")["message"].as_str().unwrap().contains("k8s-retired"));
}

/// A stack of KIAC's for an ALB in moto, and an update of it that fails.
fn stage_kiac(lab: &Lab, moto: &Emulator, ministack: &Emulator) {
    let certificate = moto.certificate("shop.example.com", 200, RSA);
    let in_use = format!("ingress:certificate-arn/{certificate}");
    let tags = [
        ("kubernetes:application", "kube-ingress-aws-controller"),
        ("kubernetes.io/cluster/lab", "owned"),
        (&in_use, "0001-01-01T00:00:00Z"),
        ("StackName", STACK),
    ];
    let vpc = moto.ec2("DescribeVpcs", json!({})).first("vpcId");
    let input = json!({"Name": "proxies", "Protocol": "HTTP", "Port": 9999, "TargetType": "ip", "VpcId": vpc});
    let proxies = moto.elb("CreateTargetGroup", input).first("TargetGroupArn");
    moto.elb("RegisterTargets", json!({"TargetGroupArn": proxies, "Targets": [{"Id": "172.31.0.9", "Port": 9999}]}));
    let forward = json!({"Type": "forward", "TargetGroupArn": proxies});
    let address = alb(moto, "kube-ing-LB", &tags, &[&certificate], &forward);
    publish(lab, "shop", "skipper", &json!({}), &address);

    let mut template = json!({
        "Resources": {"TG": {"Type": "AWS::ElasticLoadBalancingV2::TargetGroup", "Properties": {"Port": 9999}}},
        "Outputs": {"LoadBalancerDNSName": {"Value": address}},
    });
    let deploy = |action, template: &Value| {
        let input = json!({"StackName": STACK, "TemplateBody": template.to_string(), "Tags": tag_list(&tags)});
        ministack.cloudformation(action, input);
        ministack.settled_stack(STACK)
    };
    assert_eq!(deploy("CreateStack", &template), "CREATE_COMPLETE");
    template["Resources"]["HTTPSListener"] =
        json!({"Type": "AWS::ElasticLoadBalancingV2::Listener", "Properties": {"LoadBalancerArn": "no-such-alb"}});
    assert_eq!(deploy("UpdateStack", &template), "UPDATE_ROLLBACK_COMPLETE");
}

fn check_kiac(report: &Report) {
    let group = report.group(STACK);
    assert_eq!((&group["owner"], &group["members"]), (&json!("kube-ingress-aws-controller"), &json!(["default/shop"])));
    let alb = report.named("loadBalancers", "kube-ing-LB");
    assert_eq!(alb["stack"]["status"], "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(alb["health"], json!({"healthy": 1, "total": 1}));
    assert_eq!(report.named("stacks", STACK)["rootCause"]["logicalId"], "HTTPSListener");
    assert!(report.finding("stack-rolled-back")["message"].as_str().unwrap().contains("no-such-alb"));
}

fn check_screens(albscope: &Command) {
    let mut console = Terminal::run(albscope);
    console.see(&format!(r"aws \d{{12}} {REGION}"));
    console.press("a");
    console.see("rolled back +kube-ing-LB");
    console.see(r"k8s-edge.* 1\+\d/25");
    console.press("/k8s-edge\r\r");
    console.see(r"expiring +blog\.example\.com +in 8d +SNI +discovered +default/blog");
    console.press("t");
    console.see(r"on no ALB +cart\.example\.com");
    console.press("C");
    console.see("_FAILED HTTPSListener ← root cause");
    console.press("q");
    assert_eq!(console.finish().0, 0);
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn without_aws_the_cluster_is_still_diagnosed() {
    let lab = scenario::broken_group();
    lab.grant_everything();
    // The lab's own endpoint is a closed port.
    let dead = |args: &[&str]| {
        let mut command = lab.albscope(args);
        command.env("AWS_REGION", REGION);
        command
    };
    let anonymous = |args: &[&str]| {
        let mut command = dead(args);
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command
    };
    let check = |albscope: &dyn Fn(&[&str]) -> Command, why, remedy: &str| {
        let report = Report::of(&mut albscope(&["audit", "-o", "json"]));
        assert_eq!((report.status, report.blockers(), report.unchecked("aws")), (1, vec![CULPRIT], Some(why)));
        assert!(report.json["unchecked"].to_string().contains(remedy), "{:#}", report.json["unchecked"]);
        let required = Report::of(&mut albscope(&["audit", "-o", "json", "--require", "aws"]));
        assert_eq!((required.status, required.blockers()), (2, vec![CULPRIT]));

        let mut console = Terminal::run(&albscope(&[]));
        console.see(&format!("blocked.*{CULPRIT}"));
        console.press("a");
        console.see(&format!("(?s)No ALBs.*{}", remedy.replace(' ', r"[\s│]+")));
    };
    check(&dead, "failed", "Check the network");
    check(&anonymous, "no-credentials", "aws sso login");
    let mistyped = Report::of(&mut dead(&["audit", "-o", "json", "--profile", "prdo"]));
    assert!(mistyped.json["unchecked"].to_string().contains("there is no profile prdo"), "{:#}", mistyped.json);
}

/// Makes an ALB with an HTTPS listener, whose default certificate is the first. Returns its address.
fn alb(moto: &Emulator, name: &str, tags: &[(&str, &str)], certificates: &[&str], default: &Value) -> String {
    let subnets = moto.ec2("DescribeSubnets", json!({})).all("subnetId");
    let input = json!({"Name": name, "Scheme": "internal", "Subnets": subnets[..2], "Tags": tag_list(tags)});
    let created = moto.elb("CreateLoadBalancer", input);
    let certificates: Vec<_> = certificates.iter().map(|arn| json!({"CertificateArn": arn})).collect();
    let input = json!({
        "LoadBalancerArn": created.first("LoadBalancerArn"), "Protocol": "HTTPS", "Port": 443,
        "Certificates": certificates[..1],
        "DefaultActions": [default],
    });
    let listener = moto.elb("CreateListener", input).first("ListenerArn");
    for certificate in &certificates[1..] {
        moto.elb("AddListenerCertificates", json!({"ListenerArn": listener, "Certificates": [certificate]}));
    }
    created.first("DNSName").to_lowercase()
}

fn tag_list(tags: &[(&str, &str)]) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// An Ingress for `NAME.example.com`, with the address that its controller gave it.
fn publish(lab: &Lab, name: &str, class: &str, annotations: &Value, address: &str) {
    lab.apply(json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name, "annotations": annotations},
        "spec": {"ingressClassName": class, "rules": [{"host": format!("{name}.example.com")}]},
    }));
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": address}]}}});
    lab.kubectl(&format!("patch ingress {name} --type=merge --subresource=status -p {status}"), "");
}
