//! Which files a folder or a glob stands for.
