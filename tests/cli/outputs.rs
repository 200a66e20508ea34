//! Where results go, and what a failure or a signal leaves there.
