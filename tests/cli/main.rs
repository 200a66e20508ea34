//! Runs the binary as a user would. One test program, since each takes long to link.

mod capture;
mod causes;
mod docs;
mod failures;
mod formats;
mod jobs;
mod lab;
mod memory;
mod page;
mod reports;
mod rows;
mod text_files;
mod values;
