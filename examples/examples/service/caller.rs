//! A customer, with just enough HTTP for this service.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// One keep-alive connection. Dropping it hangs up.
pub(crate) struct Caller(BufReader<TcpStream>);

impl Caller {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(address).await?)))
    }

    /// Sends a request such as `GET /stock`, and returns the status and the body.
    pub(crate) async fn call(&mut self, request: &str) -> Result<(u16, String)> {
        self.send(request).await?;
        self.receive().await
    }

    pub(crate) async fn send(&mut self, request: &str) -> Result<()> {
        let head = format!("{request} HTTP/1.1\r\nhost: shop\r\n\r\n");
        Ok(self.0.write_all(head.as_bytes()).await?)
    }

    pub(crate) async fn receive(&mut self) -> Result<(u16, String)> {
        let mut head = String::new();
        while self.0.read_line(&mut head).await? > "\r\n".len() {}
        let status = head.split(' ').nth(1).context("the service hung up")?.parse()?;
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap_or("0").parse()?];
        self.0.read_exact(&mut body).await?;
        Ok((status, String::from_utf8(body)?))
    }
}
