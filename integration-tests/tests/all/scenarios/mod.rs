//! Faults that were reported against other lock libraries.

mod counter;
mod interruptions;
mod outages;
mod sessions;
mod sharing;
