//! What was written against the first release, or stored by it, still works.
