//! Moves data into, out of and between Apache Cassandra and ScyllaDB clusters.
//!
//! ```text
//! YAML -> spec -> (live schema) -> plan -> engine -> report
//! ```

pub mod cli;
pub mod cluster;
pub mod codec;
pub mod cql;
pub mod dsbulk;
pub mod engine;
pub mod format;
pub mod init;
pub mod plan;
pub mod report;
pub mod row;
pub mod sandbox;
pub mod spark;
pub mod spec;
pub mod sstable;
pub mod state;
pub mod storage;
pub mod transform;
