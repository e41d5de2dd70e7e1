//! Curator's `UriSpec`: a template for an instance's URI.

use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

use crate::format::Record;
use crate::{Result, invalid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UriSpec {
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Part {
    value: String,
    #[serde(default)]
    variable: bool,
}

impl UriSpec {
    pub(crate) fn parse(template: &str) -> Result<Self> {
        let unmatched = || invalid("URI template", "its braces do not match");
        let mut pieces = template.split('{');
        let mut parts = vec![Part { value: pieces.next().unwrap_or_default().into(), variable: false }];
        for piece in pieces {
            let (name, text) = piece.split_once('}').ok_or_else(unmatched)?;
            parts.push(Part { value: name.trim().into(), variable: true });
            parts.push(Part { value: text.into(), variable: false });
        }
        if parts.iter().any(|part| part.value.contains('}')) {
            return Err(unmatched());
        }
        parts.retain(|part| !part.value.is_empty());
        Ok(Self { parts })
    }

    /// The template of an instance that has none of its own, if it has an address.
    pub(crate) fn usual(record: &Record) -> Option<Self> {
        // Java puts no brackets around an IPv6 address, so the template has them.
        let host = if is_ipv6(record.address.as_ref()?) { "[{address}]" } else { "{address}" };
        let port = match (record.ssl_port, record.port) {
            (Some(_), _) => ":{ssl-port}",
            (None, Some(_)) => ":{port}",
            (None, None) => "",
        };
        Self::parse(&["{scheme}://", host, port].concat()).ok()
    }

    /// Fills the template in. As in Curator, an unknown or null variable is left out.
    pub(crate) fn build(&self, record: &Record) -> String {
        let mut uri = String::new();
        for Part { value, variable } in &self.parts {
            let text = if *variable { lookup(value, record).unwrap_or_default() } else { value.clone() };
            if uri.ends_with("//") && is_ipv6(&text) {
                uri.extend(["[", &text, "]"]);
            } else {
                uri.push_str(&text);
            }
        }
        uri
    }
}

fn lookup(variable: &str, record: &Record) -> Option<String> {
    Some(match variable {
        "scheme" => if record.ssl_port.is_some() { "https" } else { "http" }.into(),
        "name" => record.name.clone(),
        "id" => record.id.clone(),
        "address" => record.address.clone()?,
        "port" => record.port?.to_string(),
        "ssl-port" => record.ssl_port?.to_string(),
        "registration-time-utc" => record.registration_time.to_string(),
        "service-type" => serde_json::to_value(record.service_type).ok()?.as_str()?.to_lowercase(),
        "[" => "{".into(),
        "]" => "}".into(),
        _ => return None,
    })
}

pub(crate) fn is_ipv6(address: &str) -> bool {
    address.parse::<Ipv6Addr>().is_ok()
}
