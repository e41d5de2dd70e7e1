//! A throwaway server to try things on. It stops when you press Enter.

#[tokio::main]
async fn main() -> std::io::Result<()> {
    println!("{}", examples::zookeeper().await);
    eprintln!("ZooKeeper is listening at that address. Press Enter to stop it.");
    std::io::stdin().read_line(&mut String::new()).map(drop)
}
