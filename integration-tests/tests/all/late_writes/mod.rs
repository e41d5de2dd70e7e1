//! Writes that commit after their connection has been replaced.
