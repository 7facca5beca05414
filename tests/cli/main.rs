//! The real binary against real Cassandra. One test program, so that all topics share the servers.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod connect;
mod copy;
mod dsbulk;
mod examples;
mod faults;
mod formats;
mod harness;
mod history;
mod init;
mod labels;
mod lakes;
mod mapping;
mod memory;
mod metadata;
mod nodes;
mod operators;
mod queries;
mod recipes;
mod rehearsal;
mod rejects;
mod repairs;
mod repeats;
mod resume;
mod round_trip;
mod runners;
mod runs;
mod sandbox;
mod saved_files;
mod shards;
mod sources;
mod sstable;
mod step;
#[path = "../support_values/mod.rs"]
mod support_values;
mod transforms;
mod types;
mod unload;
mod verify;
mod verify_tables;
mod writes;
