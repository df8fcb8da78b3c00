//! Subnets and security groups.

use std::collections::BTreeMap;

use aws_smithy_xml::decode::{Document, ScopedDecoder};

use super::ec2::{descend, text};
use super::{Operation, Sdk};
use crate::model::aws::{AwsError, InboundRule, NetworkFilter, SecurityGroup, Subnet};
use crate::model::objects::StringMap;

const PAGE_SIZE: usize = 1000;

/// An inbound rule's lists of sources, each with the field that names a source.
const SOURCES: [(&str, &str); 4] =
    [("ipRanges", "cidrIp"), ("ipv6Ranges", "cidrIpv6"), ("prefixListIds", "prefixListId"), ("groups", "groupId")];

/// One `<item>` of an EC2 response.
#[derive(Default)]
struct Ec2Item {
    fields: StringMap,
    lists: BTreeMap<String, Vec<Ec2Item>>,
}

impl Ec2Item {
    fn list(&self, name: &str) -> impl Iterator<Item = &Self> + use<'_> {
        self.lists.get(name).into_iter().flatten()
    }

    fn tags(&self) -> StringMap {
        let value = |tag: &Self| tag.fields.get("value").cloned().unwrap_or_default();
        self.list("tagSet").filter_map(|tag| Some((tag.fields.get("key")?.clone(), value(tag)))).collect()
    }
}

/// The filter's name and value. A name that starts with `id_prefix` is an id.
fn parameter<'a>(filter: NetworkFilter<'a>, id_prefix: &str, id_filter: &'static str) -> (&'static str, &'a str) {
    match filter {
        NetworkFilter::Vpc(id) => ("vpc-id", id),
        NetworkFilter::Name(id) if id.starts_with(id_prefix) => (id_filter, id),
        NetworkFilter::Name(name) => ("tag:Name", name),
    }
}

pub(super) async fn subnets(sdk: &Sdk, filter: NetworkFilter<'_>) -> Result<Vec<Subnet>, AwsError> {
    let subnet = |item: Ec2Item| {
        let (tags, mut fields) = (item.tags(), item.fields);
        let free_addresses = fields.get("availableIpAddressCount").and_then(|it| it.parse().ok()).unwrap_or_default();
        let zone = fields.remove("availabilityZone")?;
        // An ordinary Availability Zone's name is the region's name plus one letter.
        let suffix = sdk.region().and_then(|region| zone.strip_prefix(region));
        let is_edge = suffix.is_some_and(|suffix| suffix.len() > 1)
            || fields.get("outpostArn").is_some_and(|arn| !arn.is_empty());
        Some(Subnet { id: fields.remove("subnetId")?, zone, is_edge, free_addresses, tags })
    };
    let filter = parameter(filter, "subnet-", "subnet-id");
    let all = list(sdk, Operation::DescribeSubnets, "Subnets", "subnetSet", filter).await?;
    Ok(all.into_iter().filter_map(subnet).collect())
}

pub(super) async fn security_groups(sdk: &Sdk, filter: NetworkFilter<'_>) -> Result<Vec<SecurityGroup>, AwsError> {
    let group = |item: Ec2Item| {
        let inbound = item.list("ipPermissions").flat_map(inbound_rules).collect();
        Some(SecurityGroup { id: item.fields.get("groupId")?.clone(), tags: item.tags(), inbound })
    };
    let filter = parameter(filter, "sg-", "group-id");
    let all = list(sdk, Operation::DescribeSecurityGroups, "SecurityGroups", "securityGroupInfo", filter).await?;
    Ok(all.into_iter().filter_map(group).collect())
}

fn inbound_rules(permission: &Ec2Item) -> Vec<InboundRule> {
    let port = |name, default| permission.fields.get(name).and_then(|port| port.parse().ok()).unwrap_or(default);
    let ports = match permission.fields.get("ipProtocol").map(String::as_str) {
        Some("-1") => (0, u16::MAX),
        Some("tcp" | "6") => (port("fromPort", 0), port("toPort", u16::MAX)),
        _ => return Vec::new(),
    };
    let sources =
        SOURCES.iter().flat_map(|(list, field)| permission.list(list).filter_map(|source| source.fields.get(field)));
    sources.map(|source| InboundRule { ports, source: source.clone() }).collect()
}

/// `set` is the element that holds the list.
async fn list(
    sdk: &Sdk,
    operation: Operation,
    what: &str,
    set: &str,
    (filter, value): (&str, &str),
) -> Result<Vec<Ec2Item>, AwsError> {
    let send = |token: Option<String>| {
        let mut parameters = vec![
            ("Filter.1.Name", filter.to_owned()),
            ("Filter.1.Value.1", value.to_owned()),
            ("MaxResults", PAGE_SIZE.to_string()),
        ];
        parameters.extend(token.map(|token| ("NextToken", token)));
        sdk.ec2.describe(what, parameters)
    };
    sdk.pages(operation, send, |xml| page(&xml, set)).await
}

fn page(xml: &str, set: &str) -> (Option<Vec<Ec2Item>>, Option<String>) {
    let (mut items, mut next) = (Vec::new(), None);
    if let Ok(mut root) = Document::new(xml).root_element() {
        while let Some(mut part) = root.next_tag() {
            match part.start_el().local() {
                "nextToken" => next = Some(text(&mut part)),
                name if name == set => descend(&mut part, &["item"], &mut |entry| items.push(item(entry))),
                _ => {}
            }
        }
    }
    (Some(items), next)
}

fn item(entry: &mut ScopedDecoder<'_, '_>) -> Ec2Item {
    let mut found = Ec2Item::default();
    while let Some(mut field) = entry.next_tag() {
        let name = field.start_el().local().to_owned();
        if matches!(&*name, "tagSet" | "ipPermissions") || SOURCES.iter().any(|(list, _)| *list == name) {
            let list = found.lists.entry(name).or_default();
            descend(&mut field, &["item"], &mut |entry| list.push(item(entry)));
        } else {
            found.fields.insert(name, text(&mut field));
        }
    }
    found
}
