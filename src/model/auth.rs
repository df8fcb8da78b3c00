//! Authentication that a route asks for.

#[derive(Clone, Debug, PartialEq)]
pub struct Auth;

impl Auth {
    /// "OIDC", "Cognito" or "JWT".
    pub fn name(&self) -> &'static str {
        "OIDC"
    }
}
