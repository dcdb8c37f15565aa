//! How a command fails.

/// Why a command stopped, and its exit code.
pub struct Failure {
    pub code: u8,
    pub message: String,
}

impl Failure {
    pub const NOT_FOUND: u8 = 127;
    pub const NOT_RUNNABLE: u8 = 126;
    pub const BEFORE_START: u8 = 125;
    /// Of a command that runs no program.
    pub const ERROR: u8 = 2;

    pub fn new(code: u8, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn error(message: impl ToString) -> Self {
        Self::new(Self::ERROR, message)
    }
}
