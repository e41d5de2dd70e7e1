//! Building each peer program, and the command that runs it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use rustix::fs::{FlockOperation, flock};

/// Which library a [`Peer`](crate::Peer) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// Apache Curator.
    Java,
    /// go-zookeeper.
    Go,
    /// kazoo.
    Python,
}

impl Language {
    /// Every language that has a peer.
    pub const ALL: [Self; 3] = [Self::Java, Self::Go, Self::Python];

    /// What to tell someone whose peer does not build or start.
    pub(crate) fn requirements(self) -> String {
        let packages = match self {
            Self::Java => "default-jdk-headless libcurator-recipes-java libcurator-discovery-java",
            Self::Go => "golang-go golang-github-samuel-go-zookeeper-dev",
            Self::Python => "python3-kazoo",
        };
        format!("the {self:?} peer needs `apt-get install {packages}`; see peers/README.md for other systems")
    }

    /// The command that runs this peer, which is built first if need be. Blocks.
    pub(crate) fn command(self) -> Result<Command> {
        let mut command;
        match self {
            Self::Java => {
                let mut classpath = classpath();
                let classes = build_once("java", |output| {
                    let mut javac = Command::new("javac");
                    javac.arg("-cp").arg(&classpath).arg("-d").arg(output);
                    javac
                })?;
                classpath.push(":");
                classpath.push(classes);
                command = Command::new("java");
                // The JVM's own warnings would otherwise go to standard output, among the answers.
                command.args(["-Xlog:disable", "-Xlog:all=warning:stderr", "-cp"]).arg(classpath).arg("Peer");
            }
            Self::Go => {
                let built = build_once("go", |output| {
                    let mut go = Command::new("go");
                    go.env("GO111MODULE", "off")
                        .env("GOPATH", setting("GO_ZOOKEEPER_GOPATH", "/usr/share/gocode"));
                    go.env("GOCACHE", output.join("cache")).args(["build", "-o"]).arg(output.join("peer"));
                    go
                })?;
                command = Command::new(built.join("peer"));
            }
            Self::Python => {
                command = Command::new(setting("KAZOO_PYTHON", "/usr/bin/python3"));
                command.args(["-B", "-X", "utf8"]).arg(source_directory("python").join("peer.py"));
            }
        }
        Ok(command)
    }
}

/// Curator's jars, and after them the system's Jackson, which service discovery needs.
fn classpath() -> OsString {
    let debian = |jars: [&str; 3]| jars.map(|jar| format!("/usr/share/java/{jar}.jar")).join(":");
    let curator = debian(["curator-recipes", "curator-x-discovery", "slf4j-nop"]);
    let mut classpath = setting("CURATOR_CLASSPATH", &curator);
    classpath.push(":");
    classpath.push(debian(["jackson-databind", "jackson-core", "jackson-annotations"]));
    classpath
}

fn setting(variable: &str, default: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| default.into())
}

fn source_directory(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The files of a language whose directory is named after their extension, in a stable order.
fn sources(extension: &str) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(source_directory(extension))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// Compiles the sources into a directory beside the running executable, unless these very sources are there.
fn build_once(extension: &str, compiler: impl FnOnce(&Path) -> Command) -> Result<PathBuf> {
    let sources = sources(extension)?;
    let mut fingerprint = DefaultHasher::new();
    for source in &sources {
        fs::read(source)?.hash(&mut fingerprint);
    }
    let output =
        env::current_exe()?.with_file_name(format!("peer-{extension}-{:016x}", fingerprint.finish()));
    fs::create_dir_all(&output)?;

    // Tests run in parallel, as threads or processes: one builds and the rest wait here.
    let lock = File::create(output.join("lock"))?;
    flock(&lock, FlockOperation::LockExclusive)?;
    let finished = output.join("finished");
    if !finished.exists() {
        let mut compiler = compiler(&output);
        let program = compiler.get_program().to_string_lossy().into_owned();
        let run = compiler.args(&sources).output().with_context(|| format!("cannot run {program}"))?;
        ensure!(run.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&run.stderr));
        File::create(finished)?;
    }
    Ok(output)
}
