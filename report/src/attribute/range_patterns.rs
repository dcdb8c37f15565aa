//! Picks out ranges by `NAME` or `NAME@DOMAIN`.

use crate::metadata::Metadata;
use crate::op::{Op, Work};
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::text::TextId;
use wildmatch::WildMatch;

/// Every range may have a name of its own, so no result is kept.
#[derive(Clone, Default)]
pub struct RangePatterns(Vec<WildMatch>);

impl RangePatterns {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
    }

    /// Whether `op` begins a range that one of them matches.
    #[inline]
    pub fn is_begun_by(&self, metadata: &Metadata, op: &Op) -> bool {
        let Work::Annotation(Annotation { kind, name, domain, .. }) = op.work else { return false };
        if self.0.is_empty() || !matches!(kind, AnnotationKind::Push | AnnotationKind::Start) {
            return false;
        }
        let name = metadata.text(name);
        self.0.iter().any(|pattern| {
            // Otherwise the `?` of `step 1?` would match the `@` of `step 1@`.
            let may_have_domain = domain != TextId::NONE || pattern.pattern_chars().contains(&'@');
            pattern.matches(&name)
                || (may_have_domain && pattern.matches(&format!("{name}@{}", metadata.text(domain))))
        })
    }
}
