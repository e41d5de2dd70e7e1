//! What the examples share. Run one with `cargo run -p examples --example NAME`.

use zookeeper_testkit::Server;

/// The connect string of a throwaway server, which goes when the process ends.
pub async fn zookeeper() -> String {
    Server::shared().await.connect_string()
}

/// Has the manual's programs compiled as doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $file:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $file))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        client: "docs/client.md",
        leaders: "docs/leaders.md",
        locks: "docs/locks.md",
        lock_kinds: "docs/lock-kinds.md",
        reentry: "docs/reentry.md",
        nodes: "docs/nodes.md",
        guarantees: "docs/guarantees.md",
        leases: "docs/leases.md",
        recipes: "docs/recipes.md",
        jobs: "docs/jobs.md",
        barriers: "docs/barriers.md",
        values: "docs/values.md",
        caches: "docs/caches.md",
        membership: "docs/membership.md",
        shards: "docs/shards.md",
        blocking: "docs/blocking.md",
        discovery: "docs/discovery.md",
        configuration: "docs/configuration.md",
        ensembles: "docs/ensembles.md",
        security: "docs/security.md",
    }
}
