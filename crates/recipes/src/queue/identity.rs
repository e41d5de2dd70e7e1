//! Putting a holder's id back after a revocation has overwritten it.

use zookeeper_framework::unstable::background::spawn;
use zookeeper_framework::unstable::session::Ephemeral;

use super::name::REVOKE;

/// Writes `id` to `node` in the background, if the node's data is still the revocation.
///
/// Only the owner may do this, since only it knows that the request has been read. The name is unique and the
/// write names a version, so it does no harm if it is applied late.
pub(super) fn restore(node: &Ephemeral, id: &[u8]) {
    // Writing that id would be a new revocation, and so on for ever.
    if id == REVOKE {
        return;
    }
    let (session, path, id) = (node.session().clone(), node.path().to_owned(), id.to_vec());
    let write = async move {
        if let Ok((data, stat)) = session.get(&path).await
            && data == REVOKE
            && let Err(error) = session.set_if(&path, &id, stat.version).await
        {
            tracing::debug!(%error, "a revoked node did not get its id back");
        }
    };
    spawn(write).detach();
}
