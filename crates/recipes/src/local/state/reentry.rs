//! Whether what a caller already holds lets it in. These functions change nothing.

use super::holds::{Grant, Hold, Holds, Place};
use super::nodes::Nodes;
use super::requests::SelfWait;
use super::{Ask, Branch, Caller, GrantId, HoldId, NodeId, Owner, Refusal};
use crate::queue::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reentry {
    /// It may nest in `hold` and share `grant`. `writer` is the exclusive grant that `hold` is nested in.
    Nest {
        hold: HoldId,
        grant: GrantId,
        writer: Option<GrantId>,
    },
    /// It is a writer's first read, and may nest in `hold` once it has a read node in the writer's place.
    Downgrade {
        hold: HoldId,
        writer: GrantId,
    },
    /// It is within `hold`, but a future beside it has gone further in.
    WaitInside {
        hold: HoldId,
        behind: Option<SelfWait>,
    },
    /// It must queue like anyone else.
    Queue {
        behind: Option<SelfWait>,
    },
    Refuse(Refusal),
}

#[inline]
pub(super) fn decide(holds: &Holds, nodes: &Nodes, ask: &Ask, caller: &Caller<'_>) -> Reentry {
    // Most re-entries are into the only hold that there is.
    if let Some((id, hold @ &Hold { owner: Owner::Task | Owner::Body(_), grant, .. })) = holds.only()
        && (hold.mode.is_exclusive() && hold.mode == ask.mode)
        && (ask.owner != Owner::OwnedGuard && hold.surrounds(caller))
        && (holds.grant(grant).is_visible_to(ask) && nodes.is_valid(holds.grant(grant).node))
    {
        let nest = Reentry::Nest { hold: id, grant, writer: Some(grant) };
        debug_assert_eq!(nest, decide_in_general(holds, nodes, ask, caller));
        return nest;
    }
    decide_in_general(holds, nodes, ask, caller)
}

fn decide_in_general(holds: &Holds, nodes: &Nodes, ask: &Ask, caller: &Caller<'_>) -> Reentry {
    let may_nest = ask.owner != Owner::OwnedGuard || ask.through.is_some();
    let mut holder = None;
    for (writer, grant) in holds.exclusive().filter(|(_, grant)| grant.is_visible_to(ask)) {
        let fits = ask.mode == grant.mode || (grant.mode, ask.mode) == (Mode::Write, Mode::Read);
        let depth = depth_in(holds, grant, ask, caller).filter(|_| may_nest && fits);
        match (depth, nodes.is_valid(grant.node)) {
            (Some(depth), true) => return within_writer(holds, nodes, writer, depth, ask, caller),
            (Some(_), false) => return Reentry::Refuse(Refusal::Lost(writer)),
            (None, true) => holder = Some(grant.nesting[0]),
            (None, false) => {}
        }
    }
    if !holds.has_shared() && ask.through.is_none() {
        return Reentry::Queue { behind: holder.and_then(|hold| self_wait(holds, hold, caller)) };
    }
    let shared = shared_around(holds, ask, caller);
    if let Some(hold) = shared.filter(|&id| holds.hold(id).mode == Mode::Read) {
        let grant = holds.hold(hold).grant;
        match (ask.mode, nodes.is_valid(holds.grant(grant).node)) {
            (Mode::Read | Mode::Write, false) if may_nest => return Reentry::Refuse(Refusal::Lost(grant)),
            // A read that is nested in a write belongs to that write, which the caller is outside.
            // Any other read is beside a writer only if that writer's node was deleted, and is the caller's own.
            _ if holder.is_some() && !holds.nesting_of(hold).is_empty() => {}
            (Mode::Read, true) if may_nest => return Reentry::Nest { hold, grant, writer: None },
            (Mode::Write, true) => return Reentry::Refuse(Refusal::Upgrade),
            _ => {}
        }
    }
    // A read can be kept out by a read, too, through a writer that waits between the two.
    let can_block = |&id: &HoldId| {
        let hold = holds.hold(id);
        (hold.mode == Mode::Read || hold.mode.excludes(ask.mode))
            && holds.grant(hold.grant).is_visible_to(ask)
    };
    let in_task = |place| holds.shared_in_task(place, caller.task).next();
    let own =
        || shared.or_else(|| in_task(Place::Guard)).or_else(|| in_task(Place::Acquire)).filter(can_block);
    Reentry::Queue { behind: holder.or_else(own).and_then(|hold| self_wait(holds, hold, caller)) }
}

/// For a caller that is within the hold at `depth` of a valid exclusive grant.
#[inline]
fn within_writer(
    holds: &Holds,
    nodes: &Nodes,
    writer: GrantId,
    depth: usize,
    ask: &Ask,
    caller: &Caller<'_>,
) -> Reentry {
    let nesting = &holds.grant(writer).nesting;
    let hold = nesting[depth];
    if let Some(&further_in) = nesting.get(depth + 1) {
        return Reentry::WaitInside { hold, behind: self_wait(holds, further_in, caller) };
    }
    let is_read_guard =
        |&id: &HoldId| matches!(holds.hold(id), Hold { mode: Mode::Read, owner: Owner::Guard, .. });
    match ask.mode {
        Mode::Read => match shared_around(holds, ask, caller).map(|read| holds.hold(read).grant) {
            Some(grant) if !nodes.is_valid(holds.grant(grant).node) => Reentry::Refuse(Refusal::Lost(grant)),
            Some(grant) => Reentry::Nest { hold, grant, writer: Some(writer) },
            None => Reentry::Downgrade { hold, writer },
        },
        // The guard may be in use by another branch of a `join!`.
        Mode::Write if nesting.iter().any(is_read_guard) => Reentry::Refuse(Refusal::Upgrade),
        _ => Reentry::Nest { hold, grant: writer, writer: Some(writer) },
    }
}

/// The position of the innermost hold of an exclusive grant that lets `caller` re-enter.
#[inline]
fn depth_in(holds: &Holds, grant: &Grant, ask: &Ask, caller: &Caller<'_>) -> Option<usize> {
    let mut innermost = None;
    for (depth, &id) in grant.nesting.iter().enumerate().rev() {
        let hold = holds.hold(id);
        let is_open = hold.owner != Owner::Guard || hold.mode == Mode::Read;
        let is_within = is_open && hold.surrounds(caller);
        match hold.owner {
            _ if ask.through == Some(id) => return innermost.or(Some(depth)),
            Owner::Body(_) if is_within => return innermost.or(Some(depth)),
            // What a body has taken is the body's, whichever task it runs in.
            Owner::Body(_) => innermost = None,
            _ if is_within => innermost = innermost.or(Some(depth)),
            _ => {}
        }
    }
    innermost
}

/// The newest read or permit that `caller` runs within.
fn shared_around(holds: &Holds, ask: &Ask, caller: &Caller<'_>) -> Option<HoldId> {
    let through = ask.through.filter(|&id| !holds.hold(id).mode.is_exclusive());
    let newest = places(caller).filter_map(|place| holds.shared_at(place, place).next());
    newest.chain(through).filter(|&id| holds.grant(holds.hold(id).grant).is_visible_to(ask)).max()
}

fn places<'a>(caller: &Caller<'a>) -> impl Iterator<Item = Place> + 'a {
    let (task, own) = (caller.task, caller.branch);
    let branches =
        [Branch::Root, own].map(|branch| [Place::Acquire(task, branch), Place::Guard(task, branch)]);
    caller.bodies.iter().map(|&body| Place::Body(body)).chain(branches.into_iter().flatten())
}

/// What it means for `caller` to wait for the hold `id`, if that is its own task's.
fn self_wait(holds: &Holds, id: HoldId, caller: &Caller<'_>) -> Option<SelfWait> {
    let hold = holds.hold(id);
    let may_deadlock = match hold.owner {
        Owner::Body(body) if caller.is_in(body) => true,
        _ if hold.task != caller.task => return None,
        Owner::Body(_) => false,
        Owner::Task | Owner::Guard => !hold.branch.is_sibling_of(caller.branch),
        Owner::OwnedGuard => return None,
    };
    Some(SelfWait { hold: id, may_deadlock })
}

/// The node of a lost grant that `caller` has been told of, and has left by asking afresh.
pub(super) fn abandoned_node(holds: &Holds, ask: &Ask, caller: &Caller<'_>) -> Option<NodeId> {
    let is_innermost = |grant: &Grant| depth_in(holds, grant, ask, caller) == Some(grant.nesting.len() - 1);
    let mut exclusive = holds.exclusive().map(|(_, grant)| grant);
    exclusive.find(|grant| grant.is_loss_told() && is_innermost(grant)).map(|grant| grant.node)
}

/// The holds that `caller` owns through `with_lock` and `acquire`. Stream children are not told apart.
pub(super) fn owned_by<'a>(holds: &'a Holds, caller: &'a Caller<'a>) -> impl Iterator<Item = &'a Hold> {
    let is_own = |hold: &&Hold| match hold.owner {
        Owner::Body(body) => caller.is_in(body),
        Owner::Task => hold.task == caller.task,
        Owner::Guard | Owner::OwnedGuard => false,
    };
    let exclusive = holds.exclusive().flat_map(move |(_, grant)| {
        // What is nested in another's body is not the caller's, unless the caller is in a body further in.
        let mut is_shut_out = false;
        grant.nesting.iter().map(|&id| holds.hold(id)).filter(move |hold| {
            if let Owner::Body(body) = hold.owner {
                is_shut_out = !caller.is_in(body);
            }
            !is_shut_out && hold.mode.is_exclusive()
        })
    });
    let bodies = caller.bodies.iter().flat_map(|&body| holds.shared_at(Place::Body(body), Place::Body(body)));
    let shared = bodies.chain(holds.shared_in_task(Place::Acquire, caller.task)).map(|id| holds.hold(id));
    exclusive.chain(shared).filter(is_own)
}
