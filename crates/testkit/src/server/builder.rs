//! The options of a server, and the files and flags that they become.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use crate::{Installation, Port};

const MAIN_CLASS: &str = "org.apache.zookeeper.server.quorum.QuorumPeerMain";
const QUICK_JVM: [&str; 4] = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xms32m"];

/// Apache's releases log through Logback, which prints everything unless it is configured.
const LOGBACK: &str = r#"<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%level %logger - %msg%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>"#;

/// The options of a [`Server`](crate::Server) or of each member of an [`Ensemble`](crate::Ensemble).
///
/// ```no_run
/// # async fn example() {
/// let server = zookeeper_testkit::Server::builder()
///     .setting("extendedTypesEnabled", true)
///     .property("znode.container.checkIntervalMs", 100)
///     .start()
///     .await;
/// # }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct Builder<T> {
    tick: Duration,
    stock_session_limits: bool,
    durable: bool,
    pub(crate) direct_links: bool,
    pub(crate) reconfigurable: bool,
    pub(crate) observers: usize,
    pub(crate) observer_masters: bool,
    settings: BTreeMap<String, String>,
    jvm_flags: Vec<String>,
    classpath: Vec<PathBuf>,
    data: Option<PathBuf>,
    builds: PhantomData<fn() -> T>,
}

impl<T> Builder<T> {
    pub(crate) fn new() -> Self {
        Self {
            tick: Duration::from_millis(100),
            stock_session_limits: false,
            durable: false,
            direct_links: false,
            reconfigurable: false,
            observers: 0,
            observer_masters: false,
            settings: BTreeMap::new(),
            jvm_flags: Vec::new(),
            classpath: Vec::new(),
            data: None,
            builds: PhantomData,
        }
    }

    /// Sets `tickTime`, the precision with which sessions expire. The default is 100 ms.
    pub fn tick(mut self, tick: Duration) -> Self {
        self.tick = tick;
        self
    }

    /// Clamps session timeouts to between 2 and 20 ticks, as a stock server does. By default any
    /// timeout from 2 ticks to 60 s is granted.
    pub fn stock_session_limits(mut self) -> Self {
        self.stock_session_limits = true;
        self
    }

    /// Syncs each write to disk and leaves the JVM's compiler and collector alone, for benchmarks.
    /// The default favours a quick start and little CPU; its data still survives a restart.
    pub fn durable(mut self, durable: bool) -> Self {
        self.durable = durable;
        self
    }

    /// Sets a line of `zoo.cfg`, in place of any default.
    pub fn setting(mut self, key: impl Into<String>, value: impl Display) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }

    /// Sets a system property of the JVM.
    pub fn property(self, key: impl Display, value: impl Display) -> Self {
        self.jvm_flag(format!("-D{key}={value}"))
    }

    /// Passes a flag to the JVM, such as `-Xmx4g`.
    pub fn jvm_flag(mut self, flag: impl Into<String>) -> Self {
        self.jvm_flags.push(flag.into());
        self
    }

    /// Appends a jar or a directory to the server's classpath.
    pub fn classpath(mut self, entry: impl Into<PathBuf>) -> Self {
        self.classpath.push(entry.into());
        self
    }

    /// Starts from a copy of a prepared data directory: the one that contains `version-2`.
    pub fn data_from(mut self, directory: impl Into<PathBuf>) -> Self {
        self.data = Some(directory.into());
        self
    }

    /// Fills a server's directory, and returns the command line that runs it.
    pub(super) fn prepare(
        &self,
        home: &Path,
        port: &Port,
        membership: Option<&Membership>,
    ) -> io::Result<Vec<OsString>> {
        let data = home.join(super::DATA);
        match &self.data {
            Some(prepared) => copy_tree(prepared, &data).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot copy {prepared:?}: {error}"))
            })?,
            None => fs::create_dir(&data)?,
        }
        let mut settings = self.default_settings(&data, port);
        if let Some(Membership { id, peers }) = membership {
            fs::write(data.join("myid"), id.to_string())?;
            settings.extend(peers.iter().cloned());
        }
        settings.extend(self.settings.clone());

        let (config, logback) = (home.join("zoo.cfg"), home.join("logback.xml"));
        let lines = settings.iter().map(|(key, value)| format!("{}={}\n", escape(key), escape(value)));
        fs::write(&config, lines.collect::<String>())?;
        fs::write(&logback, LOGBACK)?;
        self.command_line(config, &logback)
    }

    fn default_settings(&self, data: &Path, port: &Port) -> BTreeMap<String, String> {
        let tick = self.tick.as_millis().max(1);
        let mut settings = BTreeMap::new();
        let mut set = |key: &str, value: &dyn Display| {
            settings.insert(key.to_owned(), value.to_string());
        };
        set("dataDir", &data.display());
        set("clientPort", &port.number());
        set("clientPortAddress", &port.address().ip());
        if self.settings.contains_key("secureClientPort") {
            set("secureClientPortAddress", &port.address().ip());
        }
        set("clientPortListenBacklog", &1024);
        set("maxClientCnxns", &0);
        set("admin.enableServer", &false);
        set("4lw.commands.whitelist", &"*");
        set("tickTime", &tick);
        // The usual 10 and 5 ticks, when ticks are short, would break up an ensemble under load.
        set("initLimit", &(10_000 / tick).max(10));
        set("syncLimit", &(5_000 / tick).max(5));
        if !self.stock_session_limits {
            set("minSessionTimeout", &(2 * tick));
            set("maxSessionTimeout", &(20 * tick).max(60_000));
        }
        if !self.durable {
            set("forceSync", &"no");
            set("preAllocSize", &1024);
        }
        settings
    }

    fn command_line(&self, config: PathBuf, logback: &Path) -> io::Result<Vec<OsString>> {
        let installation = Installation::find().map_err(io::Error::other)?;
        let classpath = installation.classpath().iter().chain(&self.classpath);
        let classpath = env::join_paths(classpath).map_err(io::Error::other)?;

        let mut line: Vec<OsString> = vec![
            installation.java().into(),
            "-Xmx1000m".into(),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn".into(),
            format!("-Dlogback.configurationFile={}", logback.display()).into(),
        ];
        if !self.durable {
            line.extend(QUICK_JVM.map(OsString::from));
        }
        line.extend(self.jvm_flags.iter().map(OsString::from));
        line.extend(["-cp".into(), classpath, MAIN_CLASS.into(), config.into()]);
        Ok(line)
    }
}

/// Leaves out settings and flags, which can hold passwords.
impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("tick", &self.tick)
            .field("durable", &self.durable)
            .finish_non_exhaustive()
    }
}

/// A server's place in an ensemble.
pub(crate) struct Membership {
    pub(crate) id: usize,
    /// The `server.N` settings, and those of its role.
    pub(crate) peers: Vec<(String, String)>,
}

/// `zoo.cfg` is a Java properties file, in which only plain ASCII stands for itself.
fn escape(text: &str) -> String {
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() || b"./-_*,".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.trim().encode_utf16().map(escape_unit).collect()
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_tree(&source, &target)?;
        } else {
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
