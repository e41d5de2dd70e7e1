//! What a client may ask of a server without harming it.

mod budget;
mod directories;
mod full_session;
mod panics;
