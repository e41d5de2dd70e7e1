//! The top-level modules of each library import one another in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// What each module imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn the_framework_has_no_import_circle() {
    let imports = imports_of("framework");
    assert!(imports["node"].contains("client"), "a name from the root counts for its module");
    assert_eq!(circle(&imports), None);
}

#[test]
fn the_recipes_have_no_import_circle() {
    let imports = imports_of("recipes");
    assert!(imports["member"].contains("cache"), "a name from the root counts for its module");
    assert_eq!(circle(&imports), None);
}

#[test]
fn a_circle_is_found_through_groups_and_inline_paths() {
    let sources = [("a", "use crate::{x::{c, d},\n b::T};"), ("b", "crate::c::f()"), ("c", "use crate::a;")];
    let imports: Imports = sources.map(|(module, code)| (module.into(), names_from_root(code))).into();
    assert_eq!(imports["a"], ["b".into(), "x".into()].into());
    assert_eq!(circle(&imports).unwrap(), ["a", "b", "c", "a"]);
}

fn imports_of(library: &str) -> Imports {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(library).join("src");
    let root = code(&sources.join("lib.rs"));
    let mut homes = BTreeMap::new();
    for export in root.split("pub use ").skip(1) {
        let (module, names) = export.split_once(';').unwrap().0.split_once("::").unwrap();
        homes.extend(names.split(|c| !is_in_name(c)).map(|name| (name, module)));
    }
    let mut imports = Imports::new();
    for entry in fs::read_dir(&sources).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        let names = names_from_root(&code(&path));
        let modules = names.iter().map(|name| homes.get(name.as_str()).copied().unwrap_or(name));
        imports.entry(module.into()).or_default().extend(modules.filter(|&to| to != module).map(Into::into));
    }
    imports
}

/// The code of a file or a directory, without comments and tests.
fn code(path: &Path) -> String {
    if path.file_stem().unwrap() == "tests" {
        return String::new();
    } else if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The first name of each path that starts with `crate::`.
fn names_from_root(code: &str) -> BTreeSet<String> {
    let first_name =
        |path: &str| path.trim_start().chars().take_while(|&c| is_in_name(c)).collect::<String>();
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        names.insert(first_name(path));
        let mut depth = 0;
        for (index, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, '{' | ',') => _ = names.insert(first_name(&path[index + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// A chain of imports that comes back to one of its modules.
fn circle(imports: &Imports) -> Option<Vec<&str>> {
    fn extend<'a>(imports: &'a Imports, chain: &[&'a str], next: &'a str) -> Option<Vec<&'a str>> {
        let longer = [chain, &[next]].concat();
        if chain.contains(&next) {
            return Some(longer);
        }
        imports.get(next)?.iter().find_map(|import| extend(imports, &longer, import))
    }
    imports.keys().find_map(|module| extend(imports, &[], module))
}
