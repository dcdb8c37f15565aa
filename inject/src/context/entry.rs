//! A record of the context, whose texts have no ids yet.

use crate::runtime::Writer;
use gputrace_trace::record::{Annotation, Scope, Verdict};

#[derive(Clone, Copy)]
pub enum Event {
    Annotation(Annotation),
    Scope(Scope),
    Verdict(Verdict),
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub event: Event,
    pub name: &'a [u8],
    pub domain: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn new(event: Event, name: &'a [u8]) -> Self {
        Self { event, name, domain: b"" }
    }

    pub fn write(&self, writer: &Writer) {
        match self.event {
            Event::Annotation(annotation) => {
                let texts = [self.name, self.domain];
                writer.push_with_texts(texts, |[name, domain]| Annotation { name, domain, ..annotation });
            }
            Event::Scope(scope) => {
                writer.push_with_texts([self.name], |[name]| Scope { name, ..scope });
            }
            Event::Verdict(verdict) => writer.push(&verdict),
        }
    }
}
