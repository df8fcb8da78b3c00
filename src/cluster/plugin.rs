//! Credential plugins, such as `aws eks get-token`.
//!
//! kube can run them too, but it runs each three times per client, and a renewal inherits the
//! terminal if the first run did.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::text::{clip, printable};

/// Whether a plugin may talk to the operator, to ask for a code or show a sign-in link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt {
    Allowed,
    /// The console has the terminal.
    Never,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    #[serde(rename = "expirationTimestamp")]
    pub expires: Option<Timestamp>,
}

impl Credential {
    pub fn install(self, auth: &mut AuthInfo) {
        auth.token = self.token.map(Into::into);
        if let (Some(certificate), Some(key)) = (self.client_certificate_data, self.client_key_data) {
            auth.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            auth.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
    }
}

/// An error names the program, and never its arguments or output: both can hold credentials.
pub(super) async fn run(plugin: &ExecConfig, prompt: Prompt) -> Result<Credential, String> {
    let program = plugin.command.as_deref().ok_or("the kubeconfig's credential plugin has no command")?;
    let failed = |how: String| format!("credential plugin `{}` {}", printable(program), printable(how.trim_end()));

    // Not on the runtime's blocking pool, where a plugin that hangs would keep the process from exiting.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let mut command = command(program, plugin, prompt);
    std::thread::spawn(move || sender.send(command.output()));
    let output = receiver.await.map_err(std::io::Error::other).flatten().map_err(|error| {
        failed(format!("could not be started: {error}. {}", plugin.install_hint.as_deref().unwrap_or_default()))
    })?;

    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_line = complaint.trim().lines().last().unwrap_or_default();
        return Err(failed(format!("failed ({}) {}", output.status, clip(last_line, 300))));
    }
    match serde_saphyr::from_slice(&output.stdout) {
        Ok(ExecCredential { status }) if status.token.is_some() || status.client_key_data.is_some() => Ok(status),
        _ => Err(failed("printed no credential".into())),
    }
}

fn command(program: &str, plugin: &ExecConfig, prompt: Prompt) -> Command {
    let interactive = prompt == Prompt::Allowed
        && plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    let cluster = plugin.cluster.as_ref().filter(|_| plugin.provide_cluster_info);
    let info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive, "cluster": cluster},
    });

    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(if prompt == Prompt::Allowed { Stdio::inherit() } else { Stdio::piped() });
    #[cfg(unix)]
    if prompt == Prompt::Never {
        // Outside the foreground process group, it cannot take the operator's keys from /dev/tty.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
    }
    command
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    async fn run_script(script: &str) -> Result<Credential, String> {
        let plugin = serde_json::from_value(json!({"command": "sh", "args": ["-c", script]})).unwrap();
        run(&plugin, Prompt::Never).await
    }

    #[tokio::test]
    async fn a_token_comes_with_its_expiry() {
        let script = r#"echo '{"status": {"token": "t", "expirationTimestamp": "2030-01-01T00:00:00Z"}}'"#;
        let credential = run_script(script).await.unwrap();
        assert_eq!(credential.token.as_deref(), Some("t"));
        assert_eq!(credential.expires, "2030-01-01T00:00:00Z".parse().ok());
    }

    #[tokio::test]
    async fn a_failure_gives_the_complaint_and_not_the_output() {
        let error = run_script("echo hunter2; echo the SSO login has expired >&2; exit 3").await.err().unwrap();
        assert!(error.contains("SSO login has expired") && !error.contains("hunter2"), "{error}");
        let error = run_script("echo hunter2").await.err().unwrap();
        assert_eq!(error, "credential plugin `sh` printed no credential");
    }
}
