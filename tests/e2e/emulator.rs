//! An AWS emulator for one test, which `tests/lab/aws` starts on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::keeper::Keeper;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/aws");
pub const REGION: &str = "us-east-1";

pub struct Emulator {
    keeper: Keeper,
}

impl Emulator {
    /// For load balancers and certificates. Its stacks never roll back.
    pub fn moto() -> Self {
        Self { keeper: Keeper::start(SCRIPT, &["hold", "moto"]) }
    }

    /// For stacks. It knows no listener certificates but the default.
    pub fn ministack() -> Self {
        Self { keeper: Keeper::start(SCRIPT, &["hold", "ministack"]) }
    }

    pub fn url(&self) -> &str {
        self.keeper.announcement()
    }

    #[track_caller]
    pub fn elb(&self, action: &str, input: Value) -> Xml {
        self.query("elasticloadbalancing", "2015-12-01", action, &input)
    }

    #[track_caller]
    pub fn ec2(&self, action: &str, input: Value) -> Xml {
        self.query("ec2", "2016-11-15", action, &input)
    }

    #[track_caller]
    pub fn cloudformation(&self, action: &str, input: Value) -> Xml {
        self.query("cloudformation", "2010-05-15", action, &input)
    }

    /// Imports a self-signed certificate, and returns its ARN. `key` is as `openssl req -newkey` takes it.
    #[track_caller]
    pub fn certificate(&self, domain: &str, days: u32, key: &str) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let request = format!(
            "req -x509 -nodes -keyout key.pem -out certificate.pem -days {days} -subj /CN={domain} \
             -addext subjectAltName=DNS:{domain} -newkey {key}"
        );
        let made = Command::new("openssl").args(request.split(' ')).current_dir(self.keeper.folder()).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let blob = |name| BASE64_STANDARD.encode(fs::read(self.keeper.folder().join(name)).unwrap());
        let input = json!({"Certificate": blob("certificate.pem"), "PrivateKey": blob("key.pem")});
        let headers = "Content-Type: application/x-amz-json-1.1\r\nX-Amz-Target: CertificateManager.ImportCertificate";
        let answer: Value = serde_json::from_str(&self.post("acm", headers, &input.to_string())).unwrap();
        answer["CertificateArn"].as_str().unwrap().into()
    }

    /// Waits until the stack's operation ends, and returns its status.
    #[track_caller]
    pub fn settled_stack(&self, name: &str) -> String {
        let started = Instant::now();
        loop {
            let status = self.cloudformation("DescribeStacks", json!({"StackName": name})).first("StackStatus");
            if !status.ends_with("_IN_PROGRESS") {
                return status;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "stack {name} stays {status}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn query(&self, service: &str, version: &str, action: &str, input: &Value) -> Xml {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("Action", action), ("Version", version)]).extend_pairs(fields("", input));
        Xml(self.post(service, "Content-Type: application/x-www-form-urlencoded", &form.finish()))
    }

    /// The emulators check no signature, but tell the service and the region by its scope.
    #[track_caller]
    fn post(&self, service: &str, headers: &str, body: &str) -> String {
        let (host, length) = (self.url().trim_start_matches("http://"), body.len());
        let scope = format!("Credential=test/20260101/{REGION}/{service}/aws4_request");
        let request = format!(
            "POST / HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{headers}\r\n\
             Authorization: AWS4-HMAC-SHA256 {scope}, SignedHeaders=host, Signature=0\r\n\r\n{body}"
        );
        let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        assert_eq!(answer.split(' ').nth(1), Some("200"), "{body}\n{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }
}

/// JSON as the query protocol's form.
fn fields(path: &str, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| fields(&format!("{path}.{key}"), value)).collect(),
        Value::Array(all) => {
            all.iter().zip(1..).flat_map(|(it, n)| fields(&format!("{path}.member.{n}"), it)).collect()
        }
        _ => vec![(path[1..].into(), value.as_str().map_or_else(|| value.to_string(), Into::into))],
    }
}

/// An answer in the query protocol.
pub struct Xml(String);

impl Xml {
    /// The text of each element with this name.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.split(&format!("<{name}>")).skip(1).map(|rest| rest[..rest.find('<').unwrap()].into()).collect()
    }

    #[track_caller]
    pub fn first(&self, name: &str) -> String {
        let Some(text) = self.all(name).into_iter().next() else { panic!("no {name} in {}", self.0) };
        text
    }
}
