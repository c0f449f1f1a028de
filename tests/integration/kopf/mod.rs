//! A real kopf operator, with and without fixpoint.
