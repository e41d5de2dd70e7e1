//! A scheduled job: three replicas' timers fire a moment apart, and one report is written.

use std::time::Duration;

use zookeeper_recipes::{AtMostEvery, Client, JobOutcome, Result};

#[tokio::main]
async fn main() -> Result<()> {
    for replica in ["replica-1", "replica-2", "replica-3"] {
        let client = Client::builder(examples::zookeeper().await).connect().await?;
        let report = AtMostEvery::new(&client, "/cron/report", Duration::from_secs(50))?;
        let outcome = report.run(async |_| println!("{replica} writes the report")).await?;
        if let JobOutcome::TooSoon { due_in, .. } = outcome {
            println!("{replica} skips it, since the next is due in {due_in:.1?}");
        }
        client.close().await;
    }
    Ok(())
}
