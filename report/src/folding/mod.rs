//! A table by the name of a range or a mark, in which many names that differ only in a number share a row.
//!
//! Names are the leaves of a tree, with ever wider patterns above them. A pattern has its own value from the
//! start, since work that two of its names hold must count once. When it has many children it *folds*: they
//! are dropped, and it becomes a row. So below [`MAX_ROWS`], the order of the names makes no difference.

mod pattern;

pub use pattern::pattern_of;

use crate::attribute::RangeName;
use foldhash::HashMap;
use gputrace_trace::text::{TextId, Texts};
use pattern::{STEPS, generalize};
use std::sync::Arc;

/// A pattern folds when it has more children than this. It is more than a model has layers.
const MANY: usize = 128;
/// With this many rows, patterns fold sooner. If that makes no room, new names share one row.
pub const MAX_ROWS: usize = 50_000;
/// The name of that row.
pub const OTHER_NAMES: &str = "(other names)";

/// Ids rise, and none is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u64);

/// The nodes that stand for one name, the widest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lineage {
    nodes: [NodeId; STEPS + 1],
    length: usize,
}

impl Lineage {
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes[..self.length]
    }

    fn with(mut self, node: NodeId) -> Self {
        self.nodes[self.length] = node;
        self.length += 1;
        self
    }

    /// Keeps the nodes that `other` has too.
    pub fn intersect(&mut self, other: &Self) {
        self.length =
            self.nodes().iter().zip(other.nodes()).take_while(|(own, theirs)| own == theirs).count();
    }
}

#[derive(Clone)]
enum Label {
    Name(RangeName),
    /// With its domain.
    Pattern(TextId, Arc<[u8]>),
    OtherNames,
}

#[derive(Clone)]
struct Node<T> {
    label: Label,
    /// It ends with the node itself.
    lineage: Lineage,
    /// `None` for a row.
    children: Option<Vec<NodeId>>,
    value: T,
}

pub struct Row<'a, T> {
    pub id: NodeId,
    pub value: &'a T,
    label: &'a Label,
}

impl<'a, T> Row<'a, T> {
    fn of(id: NodeId, node: &'a Node<T>) -> Option<Self> {
        node.children.is_none().then_some(Self { id, value: &node.value, label: &node.label })
    }

    pub fn name(&self, texts: &'a Texts) -> &'a [u8] {
        match self.label {
            Label::Name(name) => texts.get(name.name),
            Label::Pattern(_, pattern) => pattern,
            Label::OtherNames => OTHER_NAMES.as_bytes(),
        }
    }

    pub fn domain(&self) -> TextId {
        match *self.label {
            Label::Name(RangeName { domain, .. }) | Label::Pattern(domain, _) => domain,
            Label::OtherNames => TextId::NONE,
        }
    }
}

#[derive(Clone, Default)]
pub struct FoldingTable<T> {
    nodes: HashMap<NodeId, Box<Node<T>>>,
    names: HashMap<RangeName, NodeId>,
    /// By domain.
    patterns: HashMap<TextId, HashMap<Arc<[u8]>, NodeId>>,
    /// Once it is there no other node is made, as that might lack what went here.
    other_names: Option<NodeId>,
    last_id: NodeId,
    rows: usize,
    /// How many times [`MANY`] has been halved.
    halvings: u32,
    has_folded: bool,
    /// The patterns of the name in hand, the narrowest first.
    scratch: [Vec<u8>; STEPS],
}

impl<T: Default> FoldingTable<T> {
    /// The nodes whose values are to include `name`. They are made if need be.
    pub fn lineage(&mut self, name: RangeName, texts: &Texts) -> Lineage {
        if let Some(node) = self.names.get(&name) {
            return self.nodes[node].lineage;
        }
        loop {
            let (known, missing) = self.nearest_pattern(name, texts);
            if let Some(known) = known.and_then(|id| self.nodes.get(&id)) {
                match &known.children {
                    None => return known.lineage,
                    Some(children) if children.len() >= MANY >> self.halvings && !self.is_full() => {
                        let lineage = known.lineage;
                        self.fold(lineage.nodes[lineage.length - 1]);
                        return lineage;
                    }
                    Some(_) => {}
                }
            }
            if let Some(other_names) = self.other_names {
                return self.nodes[&other_names].lineage;
            }
            if self.rows < MAX_ROWS {
                return self.add_name(name, known, missing);
            }
            self.make_room();
        }
    }

    /// The same, but it makes none.
    pub fn known_lineage(&mut self, name: RangeName, texts: &Texts) -> Lineage {
        let own = self.names.get(&name).copied();
        let folded = || self.nearest_pattern(name, texts).0.filter(|id| self.nodes[id].children.is_none());
        let node = own.or_else(folded).or(self.other_names);
        node.map(|node| self.nodes[&node].lineage).unwrap_or_default()
    }

    /// The narrowest pattern of `name` that has a node, and how many narrower ones have none.
    fn nearest_pattern(&mut self, name: RangeName, texts: &Texts) -> (Option<NodeId>, usize) {
        let known = self.patterns.get(&name.domain);
        let mut text = texts.get(name.name);
        for (missing, pattern) in self.scratch.iter_mut().enumerate() {
            if !generalize(text, pattern) {
                return (None, missing);
            }
            if let Some(&node) = known.and_then(|known| known.get(&pattern[..])) {
                return (Some(node), missing);
            }
            text = pattern;
        }
        (None, STEPS)
    }

    fn add_name(&mut self, name: RangeName, mut parent: Option<NodeId>, missing: usize) -> Lineage {
        for step in (0..missing).rev() {
            let pattern = Arc::<[u8]>::from(&self.scratch[step][..]);
            let node = self.add_node(Label::Pattern(name.domain, pattern.clone()), parent);
            self.patterns.entry(name.domain).or_default().insert(pattern, node);
            parent = Some(node);
        }
        let node = self.add_node(Label::Name(name), parent);
        self.names.insert(name, node);
        self.nodes[&node].lineage
    }

    fn add_node(&mut self, label: Label, parent: Option<NodeId>) -> NodeId {
        self.last_id.0 += 1;
        let id = self.last_id;
        let mut above = Lineage::default();
        if let Some(parent) = parent.and_then(|parent| self.nodes.get_mut(&parent)) {
            parent.children.get_or_insert_default().push(id);
            above = parent.lineage;
        }
        let children = if matches!(label, Label::Pattern(..)) { Some(Vec::new()) } else { None };
        self.rows += usize::from(children.is_none());
        self.nodes
            .insert(id, Box::new(Node { label, lineage: above.with(id), children, value: T::default() }));
        id
    }

    fn fold(&mut self, pattern: NodeId) {
        let Some(mut dropped) = self.nodes.get_mut(&pattern).and_then(|node| node.children.take()) else {
            return;
        };
        self.has_folded = true;
        self.rows += 1;
        while let Some(node) = dropped.pop().and_then(|id| self.nodes.remove(&id)) {
            match node.children {
                Some(children) => dropped.extend(children),
                None => self.rows -= 1,
            }
            match &node.label {
                Label::Name(name) => self.names.remove(name),
                Label::Pattern(domain, text) => {
                    self.patterns.get_mut(domain).and_then(|known| known.remove(text))
                }
                Label::OtherNames => None,
            };
        }
    }

    #[cold]
    fn make_room(&mut self) {
        if MANY >> self.halvings == 1 {
            self.other_names = Some(self.add_node(Label::OtherNames, None));
            return;
        }
        self.halvings += 1;
        let has_many = |node: &Node<T>| {
            node.children.as_ref().is_some_and(|children| children.len() > MANY >> self.halvings)
        };
        let crowded: Vec<_> =
            self.nodes.iter().filter(|(_, node)| has_many(node)).map(|(&id, _)| id).collect();
        for pattern in crowded {
            self.fold(pattern);
        }
    }
}

impl<T> FoldingTable<T> {
    /// `None` if the node has been dropped.
    pub fn value_mut(&mut self, node: NodeId) -> Option<&mut T> {
        self.nodes.get_mut(&node).map(|node| &mut node.value)
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.contains_key(&node)
    }

    /// In no order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_, T>> {
        self.nodes.iter().filter_map(|(&id, node)| Row::of(id, node))
    }

    /// The row among these nodes, if there is one.
    pub fn row_of(&self, lineage: &Lineage) -> Option<Row<'_, T>> {
        lineage.nodes().iter().find_map(|&id| Row::of(id, self.nodes.get(&id)?))
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn has_folded(&self) -> bool {
        self.has_folded
    }

    /// Whether some names share the row [`OTHER_NAMES`].
    pub fn is_full(&self) -> bool {
        self.other_names.is_some()
    }
}
