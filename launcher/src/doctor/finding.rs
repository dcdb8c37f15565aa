//! What a check gives.

/// One thing that was found. A problem has a remedy.
pub struct Finding {
    pub text: String,
    pub remedy: Option<String>,
}

pub fn fine(text: impl Into<String>) -> Finding {
    Finding { text: text.into(), remedy: None }
}

pub fn problem(text: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding { text: text.into(), remedy: Some(remedy.into()) }
}
