//! The JSON in an instance's node, as Curator's `JsonInstanceSerializer` has it.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::uri::{self, UriSpec};
use crate::{Payload, Result, invalid};

/// How long an instance's node lives. This library reads every type, and registers `Dynamic` ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ServiceType {
    /// It goes with the session that registered it.
    Dynamic,
    /// As `Dynamic`, and the server has added a number to the node's name.
    DynamicSequential,
    /// It stays until someone deletes it, as Curator's discovery server does when it is not refreshed.
    Static,
    /// It stays until it is deregistered.
    Permanent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) name: String,
    pub(crate) id: String,
    pub(crate) address: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) ssl_port: Option<u16>,
    #[serde(default)]
    pub(crate) payload: Payload,
    #[serde(default, rename = "registrationTimeUTC")]
    pub(crate) registration_time: i64,
    pub(crate) service_type: Option<ServiceType>,
    pub(crate) uri_spec: Option<UriSpec>,
    /// Missing means true. Old versions of Curator refuse the field, so only false is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) enabled: Option<bool>,
    /// The name of the node that this was read from, unless that is the id.
    #[serde(skip)]
    pub(crate) node_name: Option<String>,
}

impl Record {
    /// The error says where the data is wrong and quotes none of it, since it goes to the log.
    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(data).map_err(|error| {
            let problem = if error.is_data() { "a field is missing or wrong" } else { "it is not JSON" };
            format!("{problem}, at line {} and column {}", error.line(), error.column())
        })
    }

    /// The data to register. One bad node fails a Java caller's whole query, so it is checked first.
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        self.check()?;
        let mut record = self.clone();
        record.service_type = Some(ServiceType::Dynamic);
        record.uri_spec = record.uri_spec.or_else(|| UriSpec::usual(self));
        record.enabled = self.enabled.filter(|enabled| !enabled);
        record.payload.identify(&self.name, &self.id);
        if record.enabled == Some(false) {
            record.payload.set_status(false);
        }
        let data = serde_json::to_vec(&record).map_err(crate::invalid_payload)?;
        Self::decode(&data).map_err(|_| invalid("payload", "it is nested too deeply to be read"))?;
        Ok(data)
    }

    fn check(&self) -> Result<()> {
        if self.id.is_empty() || self.id.contains('/') {
            return Err(invalid("instance id", format!("{:?} is empty or has a slash", self.id)));
        }
        if self.port == Some(0) || self.ssl_port == Some(0) {
            return Err(invalid("instance port", "nobody can call port 0; give the listener's `local_addr`"));
        }
        if self.payload.json().is_array() {
            return Err(invalid("payload", "Curator cannot read a list; put it in a field of a struct"));
        }
        self.address.as_deref().map_or(Ok(()), check_address)
    }
}

fn check_address(address: &str) -> Result<()> {
    let is_name = !address.is_empty() && address.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let problem = if address.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
        "is for listening on; give the address by which others reach this process"
    } else if is_name || uri::is_ipv6(address) {
        return Ok(());
    } else {
        "is not a host name or an IP address; give it without a scheme or a port"
    };
    Err(invalid("instance address", format!("{address:?} {problem}")))
}
