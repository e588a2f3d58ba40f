//! Times commands, alone or against each other.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Short against the machine's changes of speed, and long against the refill of the processor's caches.
const TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Of the largest process.
    pub megabytes: f64,
}

/// Waits for the process, and gives its cost if it succeeded. `seconds` count from the call.
fn wait(id: libc::pid_t) -> Option<Cost> {
    let (started, mut status) = (Instant::now(), -1);
    // SAFETY: rusage is plain data, and both pointers are to live locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(id, &mut status, 0, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (status == 0).then(|| Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 / 1024.0,
    })
}

fn start(command: &mut Command) -> libc::pid_t {
    command.spawn().map(|child| child.id() as libc::pid_t).unwrap()
}

pub fn alone(mut command: Command) -> Cost {
    wait(start(&mut command)).unwrap_or_else(|| panic!("this failed: {command:?}"))
}

struct Runner {
    command: Command,
    group: Option<(libc::pid_t, Receiver<Option<Cost>>)>,
    ran: Duration,
    cost: Option<Cost>,
}

impl Runner {
    fn take_turn(&mut self) {
        let (group, ended) = self.group.get_or_insert_with(|| {
            let (id, (sender, ended)) = (start(self.command.process_group(0)), mpsc::channel());
            std::thread::spawn(move || sender.send(wait(id)));
            (id, ended)
        });
        // SAFETY: killpg takes no pointers, and the group is the one that we started.
        let signal = |signal| unsafe { libc::killpg(*group, signal) };
        let began = Instant::now();
        signal(libc::SIGCONT);
        let outcome = ended.recv_timeout(TURN);
        self.ran += began.elapsed();
        match outcome {
            Ok(Some(cost)) => self.cost = Some(Cost { seconds: self.ran.as_secs_f64(), ..cost }),
            Ok(None) => panic!("this failed: {:?}", self.command),
            Err(_) => _ = signal(libc::SIGSTOP),
        }
    }
}

/// Gives each command the whole machine for a moment in turn, while the others are paused, and counts its own turns.
///
/// A shared machine's speed drifts by more than the margins that are measured. This way, all meet the same drift.
pub fn in_turns<const N: usize>(commands: [Command; N]) -> [Cost; N] {
    let mut runners = commands.map(|command| Runner { command, group: None, ran: Duration::ZERO, cost: None });
    while runners.iter().any(|runner| runner.cost.is_none()) {
        runners.iter_mut().filter(|runner| runner.cost.is_none()).for_each(Runner::take_turn);
    }
    runners.map(|runner| runner.cost.unwrap())
}
