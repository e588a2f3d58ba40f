//! A scratch project, and the command run inside it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nvocc_engine::Toolkit;
use serde_json::Value;

/// A script that commits everything, in a new repository if there is none.
pub const COMMIT: &str =
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm step";

pub const BINARY: &str = env!("CARGO_BIN_EXE_cargo-nvocc");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const SMALL: &str = "extern \"C\" __global__ void small(float* p) { p[0] = 1; }\n";

pub static NVCC: LazyLock<PathBuf> = LazyLock::new(|| {
    Toolkit::find().map(|toolkit| toolkit.nvcc).unwrap_or_else(|_| {
        let output = Command::new(BINARY)
            .args(["toolkit", "install"])
            .env("NVOCC_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    })
});

/// Statements that keep `values` floats live at once, and leave their sum in `sum`.
pub fn pressure(values: u32) -> String {
    format!(
        "float a[{values}], sum = 0;\n_Pragma(\"unroll\") for (int i = 0; i < {values}; i++) a[i] = p[i * n + threadIdx.x];\n\
         _Pragma(\"unroll 1\") for (int k = 0; k < n; k++) {{ _Pragma(\"unroll\") for (int i = 0; i < {values}; i++) a[i] = a[i] * a[(i + 7) % {values}] + 1; }}\n\
         _Pragma(\"unroll\") for (int i = 0; i < {values}; i++) sum += a[i];\n"
    )
}

pub fn heavy(name: &str, values: u32, bounds: &str) -> String {
    format!("extern \"C\" __global__ void {bounds} {name}(float* p, int n) {{\n{}p[0] = sum;\n}}\n", pressure(values))
}

/// Passes the test harness's capture, so that a skip is seen.
pub fn skip(why: &str) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {why}\n").as_bytes()).unwrap();
}

/// Says that the test is skipped, unless every program is installed.
pub fn lacks(programs: &[&str]) -> bool {
    let missing = programs.iter().find(|program| which::which(program).is_err());
    missing.inspect(|program| skip(&format!("{program} is not installed"))).is_some()
}

/// That of this machine's first GPU, such as 90.
pub fn gpu_arch() -> Option<u32> {
    let listed = Command::new("nvidia-smi").args(["--query-gpu=compute_cap", "--format=csv,noheader"]).output().ok()?;
    String::from_utf8_lossy(&listed.stdout).lines().next()?.replace('.', "").parse().ok()
}

pub fn data(name: &str) -> String {
    format!("{REPOSITORY}/tests/data/{name}")
}

pub struct Project {
    pub dir: PathBuf,
    pub home: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        let home = tempfile::Builder::new().prefix("nvocc-test").tempdir().unwrap();
        std::fs::create_dir(home.path().join("project")).unwrap();
        Self { dir: home.path().join("project"), home, variables: Vec::new() }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self::new();
        files.iter().for_each(|(name, content)| project.write(name, content));
        project
    }

    /// A crate whose build script has this body. Crates share a target folder, so each needs its own name.
    pub fn package(name: &str, build_dependencies: &str, script: &str) -> Self {
        let project = Self::new();
        project.add_package(".", name, build_dependencies, script, "[workspace]");
        project
    }

    pub fn add_package(&self, dir: &str, name: &str, build_dependencies: &str, script: &str, more: &str) {
        let dependencies =
            build_dependencies.replace("HELPER", &format!("nvocc-build = {{ path = \"{REPOSITORY}/build-support\" }}"));
        self.write(&format!("{dir}/Cargo.toml"), format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[features]\nfast = []\n[build-dependencies]\n{dependencies}\n{more}\n"));
        self.write(&format!("{dir}/build.rs"), format!("fn main() {{ {script} }}\n"));
        self.write(&format!("{dir}/src/main.rs"), "fn main() {}\n");
        self.write("Cargo.lock", std::fs::read(format!("{REPOSITORY}/Cargo.lock")).unwrap());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.dir.join(name)).unwrap()
    }

    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.home.path().join(name);
        // Through another process, since a file that we hold open for writing cannot be run by a sibling test's fork.
        self.write("../script.txt", format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("mkdir -p '{}' && cp ../script.txt '{}'", path.parent().unwrap().display(), path.display()));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in [
            "NVOCC_ARCHS",
            "CUDAARCHS",
            "CUDA_COMPUTE_CAP",
            "GITHUB_STEP_SUMMARY",
            "OUT_DIR",
            "COLUMNS",
            "CARGO_TERM_COLOR",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command.current_dir(&self.dir).env("NVCC", &*NVCC).env("NVOCC_CACHE_DIR", self.home.path().join("cache"));
        command
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("crates"))
            .env("CARGO_INCREMENTAL", "0")
            .envs(self.variables.iter().cloned());
        command
    }

    fn execute(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Ran {
        Ran::of(self.command(program).args(shlex::split(arguments).unwrap()))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.execute(BINARY, arguments)
    }

    pub fn cargo(&self, arguments: &str) -> Ran {
        self.execute(env!("CARGO"), arguments)
    }

    pub fn nvcc(&self, arguments: &str) -> Ran {
        self.execute(&*NVCC, arguments).exits(0)
    }

    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", script]).env("NVOCC", BINARY)).exits(0)
    }

    /// The JSON of a run that must exit with `code`.
    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        let ran = self.run(&format!("--format json {arguments}")).exits(code);
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no JSON:\n{}{}", ran.stdout, ran.stderr))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code == code && !self.stderr.contains("panicked"),
            "exit {}, not {code}:\n{}\n{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }

    fn words(&self) -> String {
        format!("{} {}", self.stdout, self.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Wrapping does not count.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.words().contains(text), "`{text}` is missing from:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.words().contains(text), "`{text}` is in:\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

pub fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap_or_else(|| panic!("no `{key}` in {value}"))
}

#[track_caller]
pub fn kernel<'a>(report: &'a Value, name: &str) -> &'a Value {
    list(report, "kernels")
        .iter()
        .find(|kernel| kernel["name"] == name)
        .unwrap_or_else(|| panic!("no kernel {name} in {report}"))
}

/// `level rule` of each finding, sorted.
pub fn findings(report: &Value) -> Vec<String> {
    let mut found: Vec<String> = list(report, "findings")
        .iter()
        .map(|finding| format!("{} {}", finding["level"], finding["rule"]).replace('"', ""))
        .collect();
    found.sort();
    found
}

/// The chosen fields of every kernel, sorted.
pub fn figures(report: &Value, fields: &str) -> Vec<String> {
    let row = |kernel: &Value| {
        fields.split(' ').map(|field| kernel[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    let mut rows: Vec<String> = list(report, "kernels").iter().map(row).collect();
    rows.sort();
    rows
}

pub const FIGURES: &str = "name arch registers spill_stores spill_loads stack static_shared";

/// A log that holds one kernel with these figures.
pub fn log(name: &str, arch: u32, registers: u32, spill: u32, shared: u32) -> String {
    format!(
        "ptxas info    : Compiling entry function '{name}' for 'sm_{arch}'\nptxas info    : Function properties for {name}\n    \
         {spill} bytes stack frame, {spill} bytes spill stores, {spill} bytes spill loads\nptxas info    : Used {registers} registers, used 1 barriers, {shared} bytes smem\n"
    )
}
