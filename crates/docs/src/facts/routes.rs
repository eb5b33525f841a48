//! The routes, with the plans that cannot afford each and the later routes to which it is an exception.

use std::collections::HashMap;

use cupo_core::Rules;
use cupo_core::spec::Route;
use serde_json::{Value, json};

use super::example::{call_to, too_small_for};

pub fn summary(route: &Route) -> Value {
    let methods = route.methods.as_ref().map(|methods| methods.join(", ").to_ascii_uppercase() + " ");
    json!({
        "label": methods.unwrap_or_default() + &route.path,
        "public": route.public,
        "scope": route.scope,
        "cost": route.cost,
    })
}

pub fn all(rules: &Rules) -> Vec<Value> {
    let (mut public, mut scoped) = (Tree::default(), Tree::default());
    let describe = |(index, route): (usize, &Route)| {
        let mut facts = summary(route);
        facts["closed_to"] = if route.public { json!([]) } else { closed_to(rules, Some(index), route.cost) };
        facts
    };
    let mut described = Vec::from_iter(rules.routes().iter().enumerate().map(describe));
    // From the last, so that each tree holds the later routes of its kind.
    for (route, facts) in rules.routes().iter().zip(&mut described).rev() {
        let path = route.path.to_ascii_lowercase();
        let path = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
        let kinds = [
            ("overrides_public", route.public, &mut public),
            ("overrides_scope", route.scope.is_some(), &mut scoped),
        ];
        for (fact, is_of_kind, later) in kinds {
            facts[fact] = (!is_of_kind && later.overlaps(route, &path)).into();
            if is_of_kind {
                later.insert(route, &path);
            }
        }
    }
    described
}

/// The names of the plans that get `not_in_plan` for its cost. Without plans, `null` stands for the default.
pub fn closed_to(rules: &Rules, route: Option<usize>, cost: u32) -> Value {
    let plans = too_small_for(rules, &call_to(route, cost));
    plans.into_iter().map(|plan| plan.map(|plan| plan.name.as_str())).collect()
}

/// Routes by the segments of their paths, so that each is compared with few of the others.
#[derive(Default)]
struct Tree<'a> {
    ending_here: Vec<&'a Route>,
    branches: HashMap<String, Tree<'a>>,
}

impl<'a> Tree<'a> {
    fn insert(&mut self, route: &'a Route, path: &[&str]) {
        let end = path.iter().fold(self, |tree, &segment| tree.branches.entry(segment.into()).or_default());
        end.ending_here.push(route);
    }

    /// Whether one request could match both `route`, of which `path` is left, and one of these.
    fn overlaps(&self, route: &Route, path: &[&str]) -> bool {
        let ends = |tree: &Self| tree.ending_here.iter().any(|other| methods_overlap(route, other));
        let any_branch = |rest| self.branches.values().any(|tree| tree.overlaps(route, rest));
        self.branches.get("**").is_some_and(ends)
            || match path {
                [] => ends(self),
                ["**", ..] => ends(self) || any_branch(path),
                ["*", rest @ ..] => any_branch(rest),
                [segment, rest @ ..] => [*segment, "*"]
                    .iter()
                    .filter_map(|&name| self.branches.get(name))
                    .any(|tree| tree.overlaps(route, rest)),
            }
    }
}

fn methods_overlap(one: &Route, other: &Route) -> bool {
    let is_read = |method: &str| ["GET", "HEAD"].iter().any(|read| method.eq_ignore_ascii_case(read));
    let same = |a: &str, b: &str| a.eq_ignore_ascii_case(b) || (is_read(a) && is_read(b));
    let methods = one.methods.as_ref().zip(other.methods.as_ref());
    methods.is_none_or(|(own, others)| own.iter().any(|a| others.iter().any(|b| same(a, b))))
}
