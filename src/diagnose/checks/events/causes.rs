//! Failures that LBC's Events show and no manifest does, because the cause lies in AWS or in LBC's own rights.

use crate::diagnose::Code;
use crate::diagnose::code::codes;

codes! {
    SECRET_FORBIDDEN = "controller-cannot-read-secret" {
        title: "LBC is not allowed to read an OIDC Secret",
        meaning: "LBC's chart grants no access to Secrets by default, so the Secret can exist and still fail the \
                  whole group. Granting access does not wake LBC.",
        remedy: "Give LBC's service account get, list and watch on the Secret, with a Role and RoleBinding in the \
                 Ingress's namespace.",
    }
    RBAC_DENIED = "controller-rbac-denied" {
        title: "Kubernetes refuses one of LBC's requests",
        meaning: "LBC's service account lacks a right that it needs, or a policy or quota forbids the write.",
        remedy: "Compare LBC's ClusterRole with the one in its chart, and grant what the error names.",
        fragments: ["is forbidden"],
    }
    WRITE_REFUSED = "controller-write-refused" {
        title: "An admission webhook refuses one of LBC's writes",
        meaning: "LBC updates finalizers and TargetGroupBindings through the API server. A webhook that denies the \
                  write, or cannot be reached, fails the pass.",
        remedy: "Repair the webhook that the error names, or what it objects to. For a timeout, let the control \
                 plane reach the webhook's port on the nodes (9443 for LBC).",
        fragments: ["failed calling webhook", "admission webhook"],
    }
    CREDENTIALS = "aws-credentials-unusable" {
        title: "LBC has no usable AWS credentials",
        meaning: "LBC could not obtain credentials, or AWS rejected them. Every group fails alike.",
        remedy: "Check the role on LBC's service account (IRSA or Pod Identity) and that role's trust policy, then \
                 restart LBC.",
        fragments: [
            "failed to refresh cached credentials", "failed to retrieve credentials", "NoCredentialProviders",
            "WebIdentityErr", "AssumeRoleWithWebIdentity", "InvalidIdentityToken", "ExpiredToken",
            "InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure", "SignatureDoesNotMatch",
        ],
    }
    ACCESS_DENIED = "aws-access-denied" {
        title: "IAM denies one of LBC's calls",
        meaning: "LBC's role lacks a permission, or a boundary or service control policy denies it. New versions of \
                  LBC often need more than the policy that was installed with an older one.",
        remedy: "Update LBC's IAM policy to the one published for its version.",
        fragments: ["AccessDenied", "UnauthorizedOperation", "not authorized to perform"],
    }
    THROTTLED = "aws-throttled" {
        title: "AWS throttles LBC",
        meaning: "The account exceeds an API's request rate. It often passes by itself.",
        remedy: "If it lasts, find the account's busiest callers in CloudTrail, or slow LBC with --aws-api-throttle.",
        fragments: ["Throttling", "RequestLimitExceeded", "Rate exceeded", "TooManyRequests", "retry quota exceeded"],
    }
    UNREACHABLE = "aws-unreachable" {
        title: "LBC cannot reach AWS",
        meaning: "A call to AWS got no answer.",
        remedy: "Check DNS and the route from LBC's pods to that API: NAT, proxy or VPC endpoint.",
        fragments: ["request send failed", "send request failed"],
    }
    QUOTA = "aws-quota-exceeded" {
        title: "An AWS quota is used up",
        meaning: "AWS refused to add a rule, certificate, target group, load balancer or security group rule. The \
                  load balancer may be left partly changed.",
        remedy: "Raise the quota that the error names in Service Quotas, or move members to another group.",
        fragments: ["TooMany", "too many attached", "LimitExceeded", "LimitsExceeded"],
    }
    SUBNETS = "subnets-unusable" {
        title: "LBC cannot choose subnets",
        meaning: "A load balancer needs subnets in two Availability Zones, one in each, with at least eight free \
                  addresses. Those that were named or discovered do not qualify.",
        remedy: "Name two subnets in different zones in the subnets annotation, or tag them for discovery: \
                 kubernetes.io/role/elb=1 if internet-facing, kubernetes.io/role/internal-elb=1 if internal.",
        fragments: [
            "auto-discover subnets", "unable to resolve at least one subnet", "unable to discover at least one subnet",
            "subnets count less than", "multiple subnets in same", "subnets in multiple locales",
            "couldn't find all subnets", "failed to list subnets by", "associated IPv6 CIDR block", "InvalidSubnet",
            "SubnetNotFound",
        ],
    }
    SECURITY_GROUP = "security-group-not-found" {
        title: "A security group or prefix list does not exist",
        meaning: "A value that starts with sg- is an id; any other is matched against the Name tag, not the group's \
                  name. It must be in the cluster's VPC.",
        remedy: "Correct the id, or give the security group that Name tag.",
        fragments: ["couldn't find all security", "InvalidGroup.NotFound", "InvalidSecurityGroup", "InvalidPrefixList"],
    }
    UNDISCOVERED = "certificate-not-discovered" {
        title: "No ACM certificate covers a host",
        meaning: "A member that listens on HTTPS without certificate-arn needs an issued certificate for each of its \
                  hosts, whatever its siblings name. A change in ACM does not wake LBC.",
        remedy: "Issue a certificate for the host in the cluster's region, or name one in certificate-arn.",
        fragments: ["no certificate found for host", "none certificate found for host", "multiple certificates found for host"],
    }
    CERTIFICATE = "certificate-not-found" {
        title: "AWS does not accept a certificate",
        meaning: "The certificate was deleted, is not issued yet, or belongs to another account or region. LBC removes \
                  old certificates before it adds new ones, so hosts may be left without theirs.",
        remedy: "Name an issued certificate of this account and region in certificate-arn.",
        fragments: ["CertificateNotFound", "UnsupportedCertificate", "failed to update extra certificates"],
    }
    NOT_ISSUED = "certificate-not-issued" {
        title: "A certificate is not issued",
        meaning: "An ALB takes no certificate that awaits validation, has failed it or is revoked. \
                  With create-acm-cert, LBC requests one certificate for all of an Ingress's hosts and validates it \
                  through Route 53 or a private authority.",
        remedy: "Complete its validation, or name another. With create-acm-cert, give each host a public hosted zone \
                 in this account, and keep to ten hosts for each Ingress.",
        fragments: [
            "pre-check failed for domain", "too many Subject Alternative Names", "release the certificate",
            "CertificateNotFound", "UnsupportedCertificate",
        ],
    }
    TRUST_STORE = "trust-store-not-found" {
        title: "A trust store does not exist",
        meaning: "mutual-authentication names a trust store that AWS does not know.",
        remedy: "Create the trust store in the cluster's region, or correct its name.",
        fragments: ["couldn't find TrustStore", "failed to resolve trustStore", "TrustStoreNotFound"],
    }
    SSL_POLICY = "ssl-policy-not-found" {
        title: "An SSL policy does not exist",
        meaning: "LBC passes ssl-policy to AWS unchecked.",
        remedy: "Choose a name from `aws elbv2 describe-ssl-policies`.",
        fragments: ["SSLPolicyNotFound"],
    }
    TARGET_GROUP = "target-group-not-found" {
        title: "An action's target group cannot be used",
        meaning: "A forward action names a target group that does not exist, or that another load balancer uses.",
        remedy: "Correct the name or ARN in the actions annotation.",
        fragments: ["searching TargetGroup with name", "TargetGroupNotFound", "TargetGroupAssociationLimit"],
    }
    PROTECTION = "waf-or-shield-failed" {
        title: "LBC cannot attach a web ACL or Shield protection",
        meaning: "These come last, so the rest is deployed and may be serving without that protection.",
        remedy: "Name a regional web ACL of this account and region; for Shield, check the subscription.",
        fragments: ["couldn't find WAFv2 WebACL", "webACL association", "WAFNonexistentItem", "shield protection on"],
    }
    NAME_TAKEN = "load-balancer-name-taken" {
        title: "Another load balancer has this name",
        meaning: "Names are unique in an account and region. LBC recognises its own load balancers by their tags, \
                  never by name.",
        remedy: "Choose another load-balancer-name, or delete the other load balancer if it is a leftover.",
        fragments: ["DuplicateLoadBalancerName"],
    }
    IN_USE = "aws-resource-in-use" {
        title: "LBC cannot delete something that it no longer needs",
        meaning: "A target group, security group or TargetGroupBinding is still referred to, usually by something \
                  that was added by hand.",
        remedy: "Remove what still refers to the resource that the error names.",
        fragments: [
            "failed to delete targetGroup", "failed to delete securityGroup", "targetGroupBinding deletion",
            "ResourceInUse", "DependencyViolation",
        ],
    }
    STRAY_TAG = "aws-resource-mistagged" {
        title: "A resource has only some of the group's tags",
        meaning: "LBC stops at a resource that has the group's stack tag but no ingress.k8s.aws/resource tag.",
        remedy: "Restore the missing tag, or remove ingress.k8s.aws/stack if the resource is not LBC's.",
        fragments: ["with no resourceID"],
    }
    AWS_REFUSED = "aws-refused" {
        title: "AWS refuses what the group asks for",
        meaning: "LBC passes most values to AWS unchecked. A deploy that fails leaves the load balancer partly \
                  changed.",
        remedy: "Correct the value that the error names. The member edited last is the first suspect.",
    }
    UNEXPLAINED = "controller-error" {
        title: "LBC reports an error that no check explains",
        meaning: "The group's latest Event is a failure, and nothing that could be read accounts for it.",
        remedy: "Search LBC's log for the group's name. The member edited last is the first suspect.",
    }
}

/// Each cause, with the annotations that can lead to it. The first match wins, so a subnet error that wraps an access
/// denial counts as a denial. An annotation name that ends in a dot is a prefix.
const CAUSES: &[(Code, &[&str])] = &[
    (WRITE_REFUSED, &[]),
    (RBAC_DENIED, &[]),
    (CREDENTIALS, &[]),
    (ACCESS_DENIED, &[]),
    (THROTTLED, &[]),
    (UNREACHABLE, &[]),
    (QUOTA, &[]),
    (SUBNETS, &["subnets", "frontend-nlb-subnets"]),
    (SECURITY_GROUP, &["security-groups", "frontend-nlb-security-groups", "security-group-prefix-lists"]),
    (UNDISCOVERED, &[]),
    (CERTIFICATE, &["certificate-arn"]),
    (NOT_ISSUED, &["create-acm-cert"]),
    (TRUST_STORE, &["mutual-authentication"]),
    (SSL_POLICY, &["ssl-policy"]),
    (TARGET_GROUP, &["actions."]),
    (PROTECTION, &["wafv2-acl-name", "wafv2-acl-arn", "waf-acl-id", "web-acl-id", "shield-advanced-protection"]),
    (NAME_TAKEN, &["load-balancer-name"]),
    (IN_USE, &[]),
    (STRAY_TAG, &[]),
];

/// Classifies an error whose cause is not visible in Kubernetes objects. Returns its code and related annotations.
pub fn outside_cause(error: &str) -> Option<(Code, &'static [&'static str])> {
    if error.contains("secrets") && RBAC_DENIED.explains(error) && !WRITE_REFUSED.explains(error) {
        return Some((SECRET_FORBIDDEN, &["auth-idp-oidc"]));
    }
    CAUSES.iter().copied().find(|(code, _)| code.explains(error))
}

pub fn last_resort(error: &str) -> Code {
    let is_from_aws = ["operation error", "api error", "status code:", "ValidationError"];
    if is_from_aws.iter().any(|mark| error.contains(mark)) { AWS_REFUSED } else { UNEXPLAINED }
}

/// Whether the error quotes a value that some member must have set explicitly.
pub fn quotes_a_setting(error: &str) -> bool {
    error.contains("couldn't find ") || error.contains("searching TargetGroup with name")
}
