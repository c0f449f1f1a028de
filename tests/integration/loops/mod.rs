//! Controllers with the bugs that people report, and the suggestions that end their loops.

mod controller;
mod ending;
mod stories;
