//! Controllers with the bugs that people report, and the suggestions that end their loops.
