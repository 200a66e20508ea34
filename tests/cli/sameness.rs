//! A value is the same as a value, as a key, with no key and in a store.
