//! Drives the state machine with random events, and checks it against a short model after each.

mod model;
mod server;

use std::num::NonZeroUsize;
use std::time::Duration;

use proptest::prelude::*;
use zookeeper_framework::unstable::background::Instant;

use self::model::{Call, Model};
use super::{Action, Answer, Ask, Branch, Caller, LockState, Owner, Reuse, Span, Task};
use crate::queue::Mode;

/// An index is taken modulo however many there are of its kind.
#[derive(Clone, Debug)]
enum Step {
    Ask {
        call: Call,
        inside: Option<usize>,
    },
    /// Whether or not it has been woken.
    Poll(usize),
    PollWoken,
    /// The future is kept, and never polled again.
    Park(usize),
    Cancel(usize),
    Release(usize),
    Downgrade(usize),
    /// The server does the next thing that it can for this node.
    Serve(usize),
    Lose(usize),
    Contest(usize),
    Pass(Duration),
    Close,
}

fn calls(modes: Vec<Mode>) -> impl Strategy<Value = Call> {
    let branch = prop_oneof![
        Just(Branch::Root),
        (0..3_usize)
            .prop_map(|child| Branch::Child { stream: NonZeroUsize::MIN.saturating_add(child / 2), child })
    ];
    let owner =
        prop::sample::select(vec![Owner::Body(0), Owner::Task, Owner::Task, Owner::Guard, Owner::OwnedGuard]);
    let can_be_kept = !matches!(modes[0], Mode::Permits { .. });
    let reuse =
        (prop::bool::weighted(0.85), prop::bool::weighted(0.3)).prop_map(move |(has_slice, keeps)| Reuse {
            slice: Span::of(Duration::from_millis(10) * has_slice.into()),
            keep: Span::of(Duration::from_secs(2) * (keeps && can_be_kept).into()),
        });
    (0..2_u64, branch, owner, prop::sample::select(modes), reuse, prop::bool::weighted(0.15)).prop_map(
        |(task, branch, owner, mode, reuse, is_try)| {
            Call::new(Task::Thread(task), branch, owner, mode, reuse, is_try)
        },
    )
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let permits = |count| Mode::Permits { count, limit: 3 };
    let families = vec![vec![Mode::Mutex], vec![Mode::Read, Mode::Write], vec![permits(1), permits(2)]];
    prop::sample::select(families).prop_flat_map(|modes| {
        let index = || 0..64_usize;
        let step = prop_oneof![
            24 => (calls(modes), prop::option::of(index())).prop_map(|(call, inside)| Step::Ask { call, inside }),
            6 => index().prop_map(Step::Poll),
            20 => Just(Step::PollWoken),
            2 => index().prop_map(Step::Park),
            5 => index().prop_map(Step::Cancel),
            12 => index().prop_map(Step::Release),
            3 => index().prop_map(Step::Downgrade),
            24 => index().prop_map(Step::Serve),
            2 => index().prop_map(Step::Lose),
            2 => index().prop_map(Step::Contest),
            5 => prop::sample::select(vec![4, 400, 1100, 6000]).prop_map(|ms| Step::Pass(Duration::from_millis(ms))),
            1 => prop_oneof![4 => Just(Step::PollWoken), 1 => Just(Step::Close)],
        ];
        prop::collection::vec(step, 1..120)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..crate::seeded() })]

    #[test]
    fn it_keeps_exclusion_and_order_loses_no_wake_up_and_keeps_no_node(steps in steps()) {
        let mut model = Model::new();
        for step in steps {
            match step {
                Step::Ask { call, inside } => model.ask(call, inside),
                Step::Poll(index) => model.poll(index),
                Step::PollWoken => _ = model.poll_woken(),
                Step::Park(index) => model.park(index),
                Step::Cancel(index) => model.cancel(index),
                Step::Release(index) => model.release(index),
                Step::Downgrade(index) => model.downgrade(index),
                Step::Serve(index) => _ = model.serve(index),
                Step::Contest(index) => model.contest(index),
                Step::Lose(index) => model.lose(index),
                Step::Pass(time) => model.pass(time),
                Step::Close => model.close(),
            }
        }
        model.finish();
    }
}

/// The model's server never grants these two together. A real one does if an operator deletes the writer's node.
#[test]
fn a_reader_re_enters_beside_a_writer_that_has_not_heard_of_its_loss() {
    let (mut state, now) = (LockState::default(), Instant::now());
    let caller = |task| Caller { task: Task::Thread(task), branch: Branch::Root, bodies: &[] };
    let ask = |mode| Ask {
        mode,
        owner: Owner::Task,
        reuse: Reuse::default(),
        is_try: false,
        began: 0,
        through: None,
    };
    for (task, mode) in [(0, Mode::Write), (1, Mode::Read)] {
        state.ask(&ask(mode), &caller(task));
        let actions: Vec<_> = state.settle(now).collect();
        let [Action::CreateNode { node, request, .. }] = actions[..] else { panic!("{actions:?}") };
        state.node_granted(node, now);
        state.settle(now).for_each(drop);
        assert!(matches!(state.poll(request, &ask(mode), &caller(task), 0), Answer::Entered(_)));
    }
    assert!(state.try_nest(&ask(Mode::Read), &caller(1)).is_some());
}
