//! Finding Java and ZooKeeper.

use std::path::{Path, PathBuf};
use std::{env, fs};

const DEBIAN_JARS: &str = "/usr/share/java";
const HOMEBREW_PREFIXES: [&str; 3] = ["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"];

/// Where Java and ZooKeeper are on this machine.
#[derive(Clone, Debug)]
pub struct Installation {
    java: PathBuf,
    classpath: Vec<PathBuf>,
}

/// What is missing, and how to install it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotInstalled {
    /// There is no ZooKeeper in any of the usual places.
    #[error(
        "ZooKeeper is not installed. Run `sudo apt-get install zookeeper` (Debian, Ubuntu) or \
         `brew install zookeeper` (macOS), or unpack a binary release from \
         https://zookeeper.apache.org/releases.html and set ZOOKEEPER_HOME to its directory"
    )]
    ZooKeeper,
    /// `ZOOKEEPER_HOME` names something other than a binary release.
    #[error(
        "ZOOKEEPER_HOME is {0:?}, which has no lib/zookeeper-*.jar. Set it to an unpacked binary \
         release (apache-zookeeper-*-bin), or unset it to use the system's package"
    )]
    WrongHome(PathBuf),
    /// There is no `java`.
    #[error(
        "Java is not installed. Run `sudo apt-get install default-jre-headless` (Debian, Ubuntu) \
         or `brew install openjdk` (macOS), or set JAVA_HOME"
    )]
    Java,
}

impl Installation {
    /// Looks for ZooKeeper in `ZOOKEEPER_HOME`, then Debian's package, then Homebrew's; and for Java
    /// in `JAVA_HOME`, then Homebrew, then on the `PATH`.
    pub fn find() -> Result<Self, NotInstalled> {
        let classpath = match directory_named_by("ZOOKEEPER_HOME") {
            Some(home) => release_jars(&home).ok_or(NotInstalled::WrongHome(home))?,
            None => debian_jars().or_else(homebrew_jars).ok_or(NotInstalled::ZooKeeper)?,
        };
        Ok(Self { java: java().ok_or(NotInstalled::Java)?, classpath })
    }

    /// The `java` program.
    pub fn java(&self) -> &Path {
        &self.java
    }

    /// The jars of the server and its Java client. [`std::env::join_paths`] makes them an argument.
    pub fn classpath(&self) -> &[PathBuf] {
        &self.classpath
    }
}

fn directory_named_by(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    let path = value.to_str().map_or_else(|| PathBuf::from(&value), |text| text.trim().into());
    (!path.as_os_str().is_empty()).then_some(path)
}

fn release_jars(home: &Path) -> Option<Vec<PathBuf>> {
    let mut jars: Vec<_> = ["", "lib", "libexec", "libexec/lib"]
        .iter()
        .filter_map(|directory| fs::read_dir(home.join(directory)).ok())
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "jar"))
        .collect();
    jars.sort();
    let mut names = jars.iter().filter_map(|jar| jar.file_name()?.to_str());
    names.any(|name| name.starts_with("zookeeper")).then_some(jars)
}

/// The jar's manifest names all that it needs, except a logger.
fn debian_jars() -> Option<Vec<PathBuf>> {
    let jars = ["zookeeper.jar", "slf4j-simple.jar"].map(|jar| Path::new(DEBIAN_JARS).join(jar));
    jars[0].is_file().then(|| jars.into())
}

fn homebrew_jars() -> Option<Vec<PathBuf>> {
    homebrew("zookeeper").find_map(|home| release_jars(&home))
}

fn homebrew(formula: &str) -> impl Iterator<Item = PathBuf> {
    let prefixes = directory_named_by("HOMEBREW_PREFIX").into_iter();
    let prefixes = prefixes.chain(HOMEBREW_PREFIXES.map(PathBuf::from));
    prefixes.map(move |prefix| prefix.join("opt").join(formula))
}

/// Homebrew goes before the `PATH`, where macOS keeps a `java` that only says to install one.
fn java() -> Option<PathBuf> {
    let homes = directory_named_by("JAVA_HOME").into_iter().chain(homebrew("openjdk"));
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = homes.map(|home| home.join("bin")).chain(env::split_paths(&path));
    directories.map(|directory| directory.join("java")).find(|java| java.is_file())
}
