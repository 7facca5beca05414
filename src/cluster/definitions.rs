//! Reading the schema as statements, and running such statements on another cluster.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use scylla::statement::Statement;

use super::{Connection, Failure, RequestLimits};

impl Connection {
    /// A keyspace's tables, without views and ScyllaDB's logs of changes.
    pub async fn base_tables(&self, keyspace: &str) -> Result<BTreeSet<String>> {
        let query = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?";
        let names = self.lookup::<(String,)>(query, (keyspace,)).await?;
        let names = names.into_iter().map(|(name,)| name);
        Ok(names
            .filter(|it| !it.ends_with("_scylla_cdc_log"))
            .collect())
    }

    /// The kind and the CREATE statement of an object, such as `TABLE shop.orders`, and of those
    /// that belong to it.
    pub async fn definitions(&self, object: &str) -> Result<Vec<(String, String)>> {
        let describe = format!("DESCRIBE {object}");
        let rows = self
            .lookup::<(String, String, String, String)>(&describe, ())
            .await;
        let rows = rows.with_context(|| format!("the cluster does not answer `{describe}`"))?;
        Ok(rows
            .into_iter()
            .map(|(_, kind, _, text)| (kind, text))
            .collect())
    }

    /// The statements alone, in an order that works.
    pub async fn describe(&self, object: &str) -> Result<Vec<String>> {
        let definitions = self.definitions(object).await?;
        Ok(definitions.into_iter().map(|(_, text)| text).collect())
    }

    pub async fn replication(&self, keyspace: &str) -> Result<Vec<(String, String)>> {
        let query = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?";
        let rows = self
            .lookup::<(BTreeMap<String, String>,)>(query, (keyspace,))
            .await?;
        Ok(rows.into_iter().flat_map(|(it,)| it).collect())
    }

    pub fn datacenters(&self) -> Vec<String> {
        let state = self.session.get_cluster_state();
        state.replica_locator().datacenter_names().to_vec()
    }

    /// The options that this version knows for a table.
    pub async fn table_options(&self) -> Result<Vec<String>> {
        let query = "SELECT column_name FROM system_schema.columns \
            WHERE keyspace_name = 'system_schema' AND table_name IN ('tables', 'scylla_tables')";
        let names = self.lookup::<(String,)>(query, ()).await?;
        Ok(names.into_iter().map(|(name,)| name).collect())
    }

    /// Runs statements that are safe to repeat, and lets the nodes agree after each.
    pub async fn define(&self, statements: &[String], limits: &RequestLimits) -> Result<()> {
        let limits = self.service.writing(limits)?;
        for text in statements {
            let mut statement = Statement::new(text);
            statement.set_execution_profile_handle(Some(limits.profile()));
            let sent = self.session.query_unpaged(statement, ()).await;
            let head = text
                .lines()
                .next()
                .unwrap_or_default()
                .trim_end_matches([' ', '(']);
            sent.map_err(Failure::from)
                .with_context(|| format!("`{head}` failed"))?;
            self.await_change(&crate::cql::Statement::parse(text)?, None)
                .await?;
            self.await_agreement().await?;
        }
        Ok(())
    }
}
