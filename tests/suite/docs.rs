//! The schemas and the docs' examples stay true. `BLESS=1` rewrites the schemas.

use cargo_nvocc::rules;
use nvocc_core::config::keys::{self, Form, Key};
use nvocc_core::{Config, Limits, Rule};
use nvocc_engine::files;
use serde_json::{Map, Value, json};

use crate::support::*;

fn object(properties: impl Iterator<Item = (&'static str, Value)>) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": properties.map(|(name, schema)| (name.to_owned(), schema)).collect::<Map<_, _>>() })
}

fn table(groups: &[&[Key]]) -> Value {
    let one_or_many = |item: Value| json!({ "anyOf": [item, { "type": "array", "items": item }] });
    let scalar = json!({ "type": ["string", "number"] });
    object(groups.iter().copied().flatten().map(|(name, form, meaning)| {
        let mut schema = match form {
            Form::Text => json!({ "type": "string" }),
            Form::Texts => one_or_many(json!({ "type": "string" })),
            Form::Archs | Form::BlockSize => one_or_many(scalar.clone()),
            Form::Switch => json!({ "type": "boolean" }),
            Form::Choice(words) => json!({ "enum": words }),
            Form::Choices(words) => one_or_many(json!({ "enum": words })),
            Form::Percent | Form::Bytes | Form::Version => scalar.clone(),
            Form::Limit => json!({ "anyOf": [scalar, object(["warn", "deny"].into_iter().map(|key| (key, scalar.clone())))] }),
            Form::Table(keys) => table(&[keys]),
            Form::Tables(groups) => json!({ "type": "array", "items": table(groups) }),
            Form::Rules => object(Rule::all().map(|rule| (rule.name(), json!({ "enum": keys::LEVELS, "description": rules::summary(rule) })))),
            Form::RuleNames => one_or_many(json!({ "enum": Rule::all().map(Rule::name).collect::<Vec<_>>() })),
            Form::Architectures => json!({ "type": "object", "additionalProperties": object(Limits::keys().chain(["like"]).map(|key| (key, json!({ "type": ["string", "number", "array"] })))) }),
        };
        schema["description"] = json!(meaning);
        (*name, schema)
    }))
}

fn published(name: &str, schema: &Value) -> jsonschema::Validator {
    let (path, text) = (format!("{REPOSITORY}/schemas/{name}.schema.json"), format!("{schema:#}\n"));
    if std::env::var_os("BLESS").is_some() {
        files::write(path.as_ref(), text.as_bytes()).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date; run the tests with BLESS=1");
    jsonschema::validator_for(schema).unwrap()
}

#[test]
fn the_schemas_are_current() {
    let mut config = table(&[keys::BUILD, keys::TOP]);
    (config["$schema"], config["title"]) = (json!("http://json-schema.org/draft-07/schema#"), json!("nvocc.toml"));
    let config = published("config", &config);
    assert!(
        config.is_valid(&json!({ "archs": [8.6], "budget": [{ "max-registers": { "warn": 1 } }] }))
            && !config.is_valid(&json!({ "budget": [{ "max-register": 1 }] }))
    );

    let generator = schemars::generate::SchemaSettings::draft07().for_serialize().into_generator();
    let report = published("report", generator.into_root_schema_for::<nvocc_core::report::Report>().as_value());
    let mut real = Project::new().json(&format!("check {}", data("logs")), 2);
    assert!(report.is_valid(&real));
    real["kernels"][0]["registers"] = json!("many");
    assert!(!report.is_valid(&real));
}

fn page_paths() -> Vec<std::path::PathBuf> {
    let paths = files::children(format!("{REPOSITORY}/docs").as_ref())
        .into_iter()
        .chain(["README.md", "build-support/README.md"].map(|name| format!("{REPOSITORY}/{name}").into()));
    paths.filter(|path| files::has_extension(path, "md")).collect()
}

fn pages() -> Vec<String> {
    page_paths().iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let opening = format!("```{language}\n");
    pages()
        .iter()
        .flat_map(|page| {
            page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn every_config_in_the_docs_is_valid_and_every_key_is_described() {
    let configs: Vec<String> = blocks("toml").into_iter().filter(|block| !block.contains("dependencies]")).collect();
    assert!(configs.len() > 3);
    configs.iter().for_each(|config| drop(Config::parse(config, "nvocc.toml".as_ref()).unwrap()));
    let all = pages().concat();
    let names = keys::names(&[keys::BUILD, keys::OWN_BUILD, keys::WHEN, keys::BUDGET, keys::REGRESSION]).into_iter();
    assert_eq!(names.filter(|name| !all.contains(&format!("`{name}`"))).collect::<Vec<_>>(), [""; 0]);
}

/// A `console` block runs in the example. Each line that it shows must appear, and `...` stands for lines left out.
#[test]
fn every_command_in_the_docs_prints_what_they_show() {
    let mut project = Project::new();
    if !project.nvcc("--version").stdout.contains("release 13.0") {
        return skip("the docs show the figures of CUDA 13.0");
    }
    project.dir = format!("{REPOSITORY}/example-project").into();
    let sessions = blocks("console");
    assert!(sessions.len() > 3);
    for session in sessions {
        let (command, shown) = session.split_once('\n').unwrap();
        let printed = project.run(command.strip_prefix("$ cargo ").unwrap()).stdout;
        for line in shown.lines().filter(|line| line.trim() != "...") {
            assert!(
                printed.lines().any(|own| own.trim_end() == line),
                "`{command}` does not print `{line}`:\n{printed}"
            );
        }
    }
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in page_paths() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match<'_>| {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// The text of the entry's block in that language.
fn example(rule: Rule, language: &str) -> Option<&'static str> {
    rules::entry(rule).split_once(&format!("```{language}\n"))?.1.split("```").next()
}

#[test]
fn each_rule_has_one_entry_with_its_level_an_example_and_a_fix() {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/rules.md")).unwrap();
    assert_eq!(page.matches("\n## ").count(), Rule::all().count());
    let listed = Project::new().run("explain").exits(0);
    for rule in Rule::all() {
        let entry = rules::entry(rule).replace('\n', " ");
        let article = if rule.default_level() == nvocc_core::Level::Error { "an" } else { "a" };
        assert!(entry.contains(&format!("It is {article} {}", rule.default_level())), "{rule}");
        assert!(
            entry.contains(" Fix: ") && (entry.contains(" Example: ") || example(rule, "cuda").is_some()),
            "{rule}"
        );
        assert!(listed.stdout.lines().any(|line| line.starts_with(&format!("{rule} "))), "{rule}");
    }
}

#[test]
fn each_rules_example_fires_it() {
    let examples = Vec::from_iter(Rule::all().filter_map(|rule| Some((rule, example(rule, "cuda")?))));
    assert!(examples.len() > 9);
    for (rule, source) in examples {
        let config = format!("archs = [80, 90]\nsources = 'k.cu'\n{}", example(rule, "toml").unwrap_or_default());
        let project = Project::with(&[("k.cu", source), ("nvocc.toml", &config)]);
        project.run("check").says(&format!("[{rule}]"));
    }
}

#[test]
fn explain_prints_a_rule_without_a_project_and_still_finds_a_kernel_of_its_name() {
    let mut project = Project::with(&[("k.cu", &SMALL.replace("small", "spill"))]);
    if NVCC.with_file_name("nvdisasm").exists() {
        project.run("explain spill k.cu").exits(0).says("live at the peak");
    }
    project.set("NVCC", "/nowhere");
    project.run("explain spill").exits(0).says("no spill limit covers it").says("Fix:");
    project.run("explain forbid").exits(0).says("forbid = \"fp64\"").omits("```");
    project.run("explain min-ocupancy").exits(2).says("did you mean `min-occupancy`?");
}

#[test]
fn sarif_carries_each_entry_and_links_to_it() {
    let project = Project::with(&[("k.log", &log("k", 90, 32, 0, 0))]);
    let sarif: Value = serde_json::from_str(&project.run("k.log --format sarif").exits(0).stdout).unwrap();
    let described = list(&sarif["runs"][0]["tool"]["driver"], "rules");
    assert_eq!(described.len(), Rule::all().count());
    for (rule, own) in Rule::all().zip(described) {
        assert!(own["help"]["markdown"].as_str().unwrap().contains("\nFix: "), "{own}");
        assert!(own["helpUri"].as_str().unwrap().ends_with(&format!("/cargo_nvocc/rules/index.html#{rule}")), "{own}");
    }
}
