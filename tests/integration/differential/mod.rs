//! The same random writes in a plain namespace and in one that has opted in.
