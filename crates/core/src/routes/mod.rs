//! Which route a request takes, at a cost that does not grow with the number of routes.

mod pattern;
mod reading;

use hashbrown::HashMap;
use smallvec::SmallVec;

pub(crate) use self::pattern::Pattern;
use self::reading::{Readings, segments};
use crate::spec::Route;

/// A tree of the routes' segments, in lower case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Router {
    root: Node,
    me: Option<Pattern>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    literals: HashMap<Vec<u8>, Node>,
    wildcard: Option<Box<Node>>,
    /// The routes whose segments end here, by their index in the policy.
    routes: Vec<(usize, Pattern)>,
}

pub(crate) struct Match {
    pub route: Option<usize>,
    pub is_me: bool,
}

impl Router {
    /// Leaves out a path that does not parse, which the policy's checks report.
    pub fn new(routes: &[Route], me_path: Option<&str>) -> Self {
        let mut root = Node::default();
        for (index, route) in routes.iter().enumerate() {
            let Ok(pattern) = Pattern::parse(&route.path) else { continue };
            let node = pattern.segments.iter().fold(&mut root, |node, segment| match segment {
                Some(literal) => node.literals.entry(literal.to_ascii_lowercase()).or_default(),
                None => node.wildcard.get_or_insert_default(),
            });
            node.routes.push((index, pattern));
        }
        Self { root, me: me_path.and_then(|path| Pattern::parse(path).ok()) }
    }

    /// `None` is an ambiguous path.
    pub fn find(&self, routes: &[Route], method: &[u8], target: &[u8]) -> Option<Match> {
        let readings = Readings::of(target)?;
        let route_for = |path: &[u8]| {
            let accepts = |index: usize, pattern: &Pattern| {
                let route = &routes[index];
                route.covers_method(method) && (!route.public || pattern.matches(path, true))
            };
            self.root.first_route(segments(path), &accepts)
        };
        let route = route_for(&readings.first);
        if readings.second.is_some_and(|second| route_for(&second) != route) {
            return None;
        }
        let is_me = matches!(method, b"GET" | b"HEAD")
            && self.me.as_ref().is_some_and(|me| me.matches(&readings.first, false));
        Some(Match { route, is_me })
    }

    /// The routes that match every path that `pattern` does, case aside, in the policy's order.
    pub fn covering(&self, pattern: &Pattern) -> Vec<&(usize, Pattern)> {
        let (mut found, mut nodes) = (Vec::new(), vec![(&self.root, 0)]);
        while let Some((node, depth)) = nodes.pop() {
            found.extend(node.routes.iter().filter(|(_, wider)| wider.covers(pattern, false)));
            if let Some(segment) = pattern.segments.get(depth) {
                let literal = segment.as_ref().and_then(|segment| node.literal(segment));
                nodes.extend(
                    literal.into_iter().chain(node.wildcard.as_deref()).map(|child| (child, depth + 1)),
                );
            }
        }
        found.sort_unstable_by_key(|(index, _)| *index);
        found
    }
}

impl Node {
    fn first_route<'a>(
        &self,
        mut rest: impl Iterator<Item = &'a [u8]> + Clone,
        accepts: &impl Fn(usize, &Pattern) -> bool,
    ) -> Option<usize> {
        let segment = rest.next();
        let ends_here = |(index, pattern): &&(usize, Pattern)| {
            (pattern.is_prefix || segment.is_none()) && accepts(*index, pattern)
        };
        let here = self.routes.iter().find(ends_here).map(|(index, _)| *index);
        let Some(segment) = segment else { return here };
        let children = self.literal(segment).into_iter().chain(self.wildcard.as_deref());
        children.filter_map(|child| child.first_route(rest.clone(), accepts)).chain(here).min()
    }

    fn literal(&self, segment: &[u8]) -> Option<&Self> {
        if self.literals.is_empty() || !segment.iter().any(u8::is_ascii_uppercase) {
            return self.literals.get(segment);
        }
        let lower: SmallVec<[u8; 64]> = segment.iter().map(u8::to_ascii_lowercase).collect();
        self.literals.get(lower.as_slice())
    }
}
