//! What looks like a secret is masked before it is written.
