//! Orders and stock. They are kept in ZooKeeper here, so that the example needs no database.

use anyhow::Result;
use zookeeper_recipes::{Client, CreateMode, Error, InterProcessMutex, KeyedMutex, Transaction, path};

pub(crate) const STOCK: &str = "/stock";

/// Each order is a child of the stock's node.
fn record(order: &str) -> String {
    path::join(STOCK, &path::segment(order))
}

pub(crate) enum Placement {
    Placed,
    /// The order was placed before, for this many items. A caller who got no answer can safely ask again.
    Repeated(u64),
    SoldOut,
}

#[derive(Clone)]
pub(crate) struct Shop {
    pub(crate) client: Client,
    orders: KeyedMutex,
    stock: InterProcessMutex,
}

impl Shop {
    pub(crate) fn new(client: Client) -> Result<Self> {
        let orders = KeyedMutex::new(&client, "/locks/orders")?;
        let stock = InterProcessMutex::new(&client, "/locks/stock")?;
        Ok(Self { client, orders, stock })
    }

    /// If the caller hangs up, this future is dropped wherever it stands, and both locks are released.
    pub(crate) async fn place(&self, order: &str, items: u64) -> Result<Placement> {
        let place = |_| async move {
            match self.items_of(order).await? {
                Some(items) => Ok(Placement::Repeated(items)),
                None => self.reserve(order, items).await,
            }
        };
        self.orders.get(order)?.with_lock_result(place).await
    }

    /// Takes the order's lock, so as not to answer while the order is being placed. When `place` is the
    /// caller, that re-enters.
    pub(crate) async fn items_of(&self, order: &str) -> Result<Option<u64>> {
        self.orders.get(order)?.with_lock_result(async |_| self.number(&record(order)).await).await
    }

    async fn reserve(&self, order: &str, items: u64) -> Result<Placement> {
        self.stock
            .with_lock_result(|hold| async move {
                let Some(left) = self.stock().await?.checked_sub(items) else {
                    return Ok(Placement::SoldOut);
                };
                let sale = Transaction::new().set(STOCK, left.to_string().as_bytes()).create(
                    &record(order),
                    items.to_string().as_bytes(),
                    CreateMode::Persistent,
                );
                // This commits only while the lock is ours. Another store would check `hold.token()`.
                hold.commit(sale).await?;
                Ok(Placement::Placed)
            })
            .await
    }

    /// A delivery that has been counted is not counted again, so this too can safely be repeated.
    pub(crate) async fn restock(&self, delivery: &str, items: u64) -> Result<u64> {
        let receipt = &format!("/delivery-{}", path::segment(delivery));
        self.stock
            .with_lock_result(|hold| async move {
                if self.number(receipt).await?.is_some() {
                    return self.stock().await;
                }
                let before = self.number(STOCK).await?;
                let after = before.unwrap_or(0).saturating_add(items);
                let write =
                    Transaction::new().create(receipt, items.to_string().as_bytes(), CreateMode::Persistent);
                let text = after.to_string();
                hold.commit(match before {
                    Some(_) => write.set(STOCK, text.as_bytes()),
                    None => write.create(STOCK, text.as_bytes(), CreateMode::Persistent),
                })
                .await?;
                Ok(after)
            })
            .await
    }

    pub(crate) async fn stock(&self) -> Result<u64> {
        Ok(self.number(STOCK).await?.unwrap_or(0))
    }

    async fn number(&self, path: &str) -> Result<Option<u64>> {
        match self.client.get(path).await {
            Err(Error::NoNode { .. }) => Ok(None),
            node => Ok(Some(String::from_utf8(node?.0)?.parse()?)),
        }
    }
}
