//! Narrow, slow and misconfigured connections, and the names of servers.
