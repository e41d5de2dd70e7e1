//! Fencing: a store refuses the write of a holder that has lost its lock without knowing.
//!
//! No check before a write can be enough, since the holder may stall between the two. So each write
//! carries its token, and the store keeps the greatest that it has seen.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use zookeeper_recipes::{Client, FencingToken, InterProcessMutex};

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let (slow, quick) = (Client::builder(&hosts).connect().await?, Client::builder(&hosts).connect().await?);
    let store = Store::new(10)?;

    let mutex = InterProcessMutex::new(&slow, "/locks/stock")?;
    let stale = mutex.lock().await?;
    let seen = store.read(stale.token())?;
    println!("{} reads a stock of {seen}, and stalls", stale.token());

    // It stalls for so long that its node goes, as if its session had expired.
    let mutex = InterProcessMutex::new(&quick, "/locks/stock")?;
    quick.delete(&mutex.participants().await?[0].node).await?;
    let current = mutex.lock().await?;
    let stock = store.read(current.token())?;
    ensure!(store.write(current.token(), stock - 3)?, "the holder's write was refused");
    println!("{} sells 3, which leaves {}", current.token(), stock - 3);

    ensure!(!store.write(stale.token(), seen - 1)?, "the stale write was accepted");
    println!("{} wakes and writes {}, which SQLite refuses", stale.token(), seen - 1);
    println!("the stock is still {}", store.read(current.token())?);

    drop((stale, current));
    tokio::join!(slow.close(), quick.close());
    Ok(())
}

/// A count, and the greatest token that has touched it. A token fits an integer column.
struct Store(Connection);

impl Store {
    fn new(count: i64) -> Result<Self> {
        let database = Connection::open_in_memory()?;
        database.execute("CREATE TABLE stock (count INTEGER NOT NULL, token BIGINT NOT NULL)", ())?;
        database.execute("INSERT INTO stock VALUES (?1, 0)", [count])?;
        Ok(Self(database))
    }

    /// A read raises the token too. Otherwise a stale write could land between it and our own write.
    fn read(&self, token: FencingToken) -> Result<i64> {
        let sql = "UPDATE stock SET token = ?1 WHERE token <= ?1 RETURNING count";
        Ok(self.0.query_row(sql, [i64::try_from(token)?], |row| row.get(0))?)
    }

    /// Whether the write was accepted. One statement both checks and writes.
    fn write(&self, token: FencingToken, count: i64) -> Result<bool> {
        let sql = "UPDATE stock SET token = ?1, count = ?2 WHERE token <= ?1";
        Ok(self.0.execute(sql, (i64::try_from(token)?, count))? == 1)
    }
}
