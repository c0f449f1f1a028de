//! Evidence and wakes, on a real API server.
