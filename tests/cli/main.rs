//! Runs the binary as a user would. One test program, since each takes long to link.

mod annotations;
mod capture;
mod causes;
mod dialects;
mod docs;
mod failures;
mod filters;
mod folders;
mod formats;
mod jobs;
mod lab;
mod memory;
mod outputs;
mod page;
mod pages;
mod plumbing;
mod renderings;
mod reports;
mod row_files;
mod rows;
mod sameness;
mod servers;
mod tables;
mod text_files;
mod values;
mod verdicts;
