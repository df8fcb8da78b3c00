//! A control plane for one test. kubectl acts as `admin`, and albscope as `viewer`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::keeper::Keeper;
use crate::report::Report;
use crate::terminal::Terminal;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/cluster");
pub const READ: &[&str] = &["get", "list", "watch"];

pub struct Lab {
    keeper: Keeper,
}

impl Lab {
    pub fn start() -> Self {
        // Labs that start together could pick the same free ports.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock();
        Self { keeper: Keeper::start(SCRIPT, &["hold"]) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.keeper.folder().join(name)
    }

    /// One of the script's `crash`, `revive`, `freeze`, `thaw` and `compact`.
    pub fn server(&self, action: &str) {
        assert!(Command::new(SCRIPT).arg(action).arg(self.keeper.folder()).status().unwrap().success());
    }

    /// Splits `line` at spaces.
    pub fn kubectl_command(&self, line: &str) -> Command {
        let mut command = Command::new(kubectl());
        command.args(line.split(' ')).current_dir(env!("CARGO_MANIFEST_DIR"));
        command.env("KUBECONFIG", self.path("admin.kubeconfig")).env("HOME", self.keeper.folder());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str, input: &str) -> String {
        let mut kubectl = self
            .kubectl_command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        kubectl.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = kubectl.wait_with_output().unwrap();
        assert!(output.status.success(), "kubectl {line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn apply(&self, manifests: impl ToString) {
        self.kubectl("apply --validate=false -f -", &manifests.to_string());
    }

    /// Sets the rights of `viewer` in one namespace, or in the whole cluster.
    pub fn grant(&self, namespace: Option<&str>, rules: &[Value]) {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "viewer", "namespace": namespace}));
        self.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules},
            {"apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata,
             "roleRef": {"kind": kind, "name": "viewer"}, "subjects": [{"kind": "User", "name": "viewer"}]},
        ]}));
    }

    /// Lets `viewer` do anything, so that only albscope itself stands between it and a write.
    pub fn grant_everything(&self) {
        self.grant(None, &[rule(&["*"], &["*"])]);
    }

    /// The binary, cut off from this machine's kubeconfig, settings and AWS account.
    pub fn albscope(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_albscope"));
        command
            .args(args)
            .env_clear()
            .env("HOME", self.keeper.folder())
            .env("KUBECONFIG", self.path("viewer.kubeconfig"));
        command.envs([
            ("PATH", "/usr/bin:/bin"),
            ("ALBSCOPE_LOG", "trace"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command
    }

    #[track_caller]
    pub fn audit(&self, args: &[&str]) -> Report {
        Report::of(self.albscope(&["audit", "-o", "json"]).args(args))
    }

    /// The complaint of an audit that cannot do its job.
    #[track_caller]
    pub fn failed_audit(&self, args: &[&str]) -> String {
        let output = self.albscope(&["audit"]).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn console(&self, args: &[&str]) -> Terminal {
        Terminal::run(&self.albscope(args))
    }

    pub fn console_log(&self) -> String {
        fs::read_to_string(self.path(".local/state/albscope/albscope.log")).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let started = Instant::now();
        while !self.console_log().contains(text) {
            assert!(started.elapsed() < Duration::from_secs(60), "never logged: {text}\n{}", self.console_log());
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// albscope's requests, from the server's audit log.
    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.path("audit.log")).unwrap();
        let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        entries.filter(|entry| entry["user"]["username"] == "viewer").collect()
    }

    pub fn edit_kubeconfig(&self, from: &str, to: &str) {
        let path = self.path("viewer.kubeconfig");
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(from));
        fs::write(path, text.replace(from, to)).unwrap();
    }
}

pub fn rule(verbs: &[&str], resources: &[&str]) -> Value {
    json!({"apiGroups": ["*"], "verbs": verbs, "resources": resources})
}

/// The one that the script would use.
fn kubectl() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let installed = env::var_os("LAB_TOOLS").map_or(cache.join("alb-lab"), PathBuf::from).join("bin/kubectl");
    if installed.exists() { installed } else { Path::new("kubectl").into() }
}
