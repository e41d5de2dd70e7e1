//! No async code: three plain threads sell from one stock.

use std::thread;

use zookeeper_recipes::blocking::{Client, InterProcessMutex};
use zookeeper_recipes::{CreateMode, Result};

fn main() -> Result<()> {
    let hosts = futures::executor::block_on(examples::zookeeper());
    let client = Client::connect(zookeeper_recipes::Client::builder(hosts))?;
    client.create("/stock", &[10], CreateMode::Persistent)?;

    let sellers =
        [client.clone(), client.clone(), client.clone()].map(|client| thread::spawn(move || sell(&client)));
    for seller in sellers {
        seller.join().expect("a seller panicked")?;
    }
    client.close();
    Ok(())
}

fn sell(client: &Client) -> Result<()> {
    InterProcessMutex::new(client, "/locks/stock")?.with_lock_result(|hold| {
        let left = client.get("/stock")?.0[0] - 1;
        client.set("/stock", &[left])?;
        println!("{} sells one, which leaves {left}", hold.token());
        Ok(())
    })
}
