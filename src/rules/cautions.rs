//! The fields for which no rule is suggested, however much they look like churn.
