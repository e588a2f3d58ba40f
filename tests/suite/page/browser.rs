//! Drives Chromium over its DevTools pipe, so that keys, clicks and the history are the browser's own.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// Only so that a browser which hangs fails its test.
const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage \
    --disable-smooth-scrolling --user-data-dir=../browser";

pub struct Browser<'a> {
    project: &'a Project,
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    loads: u64,
}

impl<'a> Browser<'a> {
    /// Opens the project's `r.html`. Says that the test is skipped where there is no Chromium.
    pub fn start(project: &'a Project) -> Option<Self> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let Some(program) = names.into_iter().find_map(|name| which::which(name).ok()) else {
            skip("no Chromium is installed");
            return None;
        };
        // It reads descriptor 3 and writes 4. Its sandbox does not run as root.
        let script =
            format!("exec \"$0\" {FLAGS} $([ $(id -u) = 0 ] && echo --no-sandbox) 3<&0 4>&1 >../browser.log 2>&1");
        let mut command = project.command("sh");
        command.args(["-c", &script]).arg(program).env("TMPDIR", project.home.path()).process_group(0);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut parsed = output.split(0).map_while(|message| serde_json::from_slice(&message.ok()?).ok());
            parsed.try_for_each(|message: Value| sender.send(message))
        });

        let mut browser = Self { project, process, messages, session: None, calls: 0, loads: 0 };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.call("Runtime.enable", json!({}));
        browser.call("Page.enable", json!({}));
        browser.resize(1200, 800);
        browser.open("r.html");
        Some(browser)
    }

    /// An exception in the page fails the test, whenever it is thrown.
    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE);
        let message = message.unwrap_or_else(|why| panic!("{why}:\n{}", self.project.read("../browser.log")));
        assert_ne!(message["method"], "Runtime.exceptionThrown", "{message}");
        self.loads += u64::from(message["method"] == "Page.loadEventFired");
        message
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{call}: {message}");
                return message["result"].take();
            }
        }
    }

    fn load(&mut self, method: &str, parameters: Value) {
        // This also drains the events of earlier loads.
        self.value("window.isOld = true");
        let before = self.loads;
        self.call(method, parameters);
        while self.loads == before {
            self.receive();
        }
        assert_eq!(self.value("window.isOld"), Value::Null);
    }

    /// `address` must not be that of the open file, since a browser only scrolls to that.
    pub fn open(&mut self, address: &str) {
        self.load("Page.navigate", json!({ "url": format!("file://{}/{address}", self.project.dir.display()) }));
    }

    pub fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    /// Back for -1, and Forward for 1.
    pub fn go(&mut self, steps: i32) {
        self.value(&format!("new Promise((done) => {{ onpopstate = () => done(); history.go({steps}); }})"));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Of a script, in which `$` and `$$` find one element and all.
    #[track_caller]
    pub fn value(&mut self, script: &str) -> Value {
        let parameters =
            json!({ "expression": script, "returnByValue": true, "awaitPromise": true, "includeCommandLineAPI": true });
        let mut answer = self.call("Runtime.evaluate", parameters);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn strings(&mut self, script: &str) -> Vec<String> {
        serde_json::from_value(self.value(script)).unwrap()
    }

    /// Of each element that `selector` finds and that is not hidden. Cells are set apart by `|`.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let shown = format!("$$({}).filter((own) => own.checkVisibility())", json!(selector));
        self.strings(&format!(
            "{shown}.map((own) => [...own.cells ?? [own]].map((cell) => cell.textContent).join('|'))"
        ))
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("nothing shows `{selector}`"))
    }

    /// Whether the middle of the element is in the window, with nothing over it.
    #[track_caller]
    pub fn sees(&mut self, selector: &str) -> bool {
        let middle = "box.x + box.width / 2, box.y + box.height / 2";
        let own = format!("const own = $({}), box = own.getBoundingClientRect()", json!(selector));
        self.value(&format!("{{ {own}; own.contains(document.elementFromPoint({middle})) }}")) == true
    }

    /// Moves the mouse over an element, `share` of the way across. Returns where that is.
    #[track_caller]
    pub fn hover(&mut self, selector: &str, share: f64) -> Value {
        let own = format!("const own = $({}); own.scrollIntoView({{ block: 'nearest' }})", json!(selector));
        let point = format!("[box.x + box.width * {share}, box.y + box.height / 2]");
        let at = self.value(&format!("{{ {own}; const box = own.getClientRects()[0]; {point} }}"));
        self.call("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": at[0], "y": at[1] }));
        at
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let at = self.hover(selector, 0.5);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Each of the keys, which spaces set apart.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "End" => (35, ""),
                "ArrowLeft" => (37, ""),
                "ArrowRight" => (39, ""),
                "ArrowDown" => (40, ""),
                _ => panic!("the code of {key} is not known"),
            };
            for (kind, text) in [("keyDown", text), ("keyUp", "")] {
                let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Types into the filter, in place of what it holds.
    pub fn filter(&mut self, text: &str) {
        self.value("$('#filter').focus(); $('#filter').select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// A headless browser opens no menu to click in.
    pub fn select(&mut self, selector: &str, value: &str) {
        self.value(&format!("$('{selector}').value = '{value}'; $('{selector}').dispatchEvent(new Event('input'))"));
    }
}

impl Drop for Browser<'_> {
    /// With its helpers, which would otherwise write into the folder that is being removed.
    fn drop(&mut self) {
        // SAFETY: it takes no pointer, and the group is that of a child which has not been waited for.
        unsafe { libc::killpg(self.process.id() as i32, libc::SIGKILL) };
        _ = self.process.wait();
    }
}
