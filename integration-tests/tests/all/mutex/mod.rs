//! The mutex when nothing goes wrong.

mod processes;
