//! `gputrace top`, through a pipe and in a real terminal.

use crate::common::*;

/// A terminal of 80 by 24, by tmux.
struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    fn open(sandbox: &'a Sandbox, script: &str) -> Option<Self> {
        if sandbox.words("tmux -V").output().is_err() {
            skip("it needs tmux");
            return None;
        }
        let terminal = Self(sandbox);
        terminal.tmux("new-session -d -x 80 -y 24").arg(script).ok();
        Some(terminal)
    }

    fn tmux(&self, line: &str) -> std::process::Command {
        self.0.words(&format!("tmux -u -f /dev/null -S terminal {line}"))
    }

    fn screen(&self) -> String {
        self.tmux("capture-pane -p").ok().stdout
    }

    /// Presses some keys, and gives the screen once it shows `expected`.
    fn press(&self, keys: &str, expected: &str) -> String {
        self.tmux(&format!("send-keys {keys}")).ok();
        eventually(|| self.screen().contains(expected));
        self.screen()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.tmux("kill-server").output();
    }
}

fn is_before(screen: &str, one: &str, other: &str) -> bool {
    screen.rfind(one).expect(screen) < screen.rfind(other).expect(screen)
}

fn endless_loop() -> String {
    "launch heavy 1 3000000 launch frequent 9 1000 wait sleep 20 ".repeat(6000)
}

#[test]
fn keys_sort_filter_and_pause_and_the_terminal_is_given_back() {
    let sandbox = Sandbox::new();
    let (mut program, pid) = sandbox.gputrace(&format!("-q proc copies pause {}", endless_loop())).start();
    std::io::Write::write_all(program.stdin.as_mut().unwrap(), b"\n").unwrap();
    let script = format!(
        "echo before; {GPUTRACE} top -d 100ms {pid}; echo ended with $?; stty -a | grep -o .icanon; cat"
    );
    if let Some(terminal) = Terminal::open(&sandbox, &script) {
        // Lines are looked up while the program runs, so they may come after the steps.
        terminal.press("", "Step    ");
        let screen = terminal.press("", "client.c");
        for part in ["busy", "Stand-in GPU", "Memory", "q quit"] {
            assert_has(&screen, part);
        }
        assert!(is_before(&screen, "heavy", "frequent"));
        assert!(is_before(&terminal.press("s", "sort: count"), "frequent", "heavy"));
        let screen = terminal.press("Tab / H E A Enter", "filter: HEA");
        assert!(screen.contains("  heavy") && !screen.contains("  frequent"), "{screen}");
        terminal.press("Escape", "  frequent");
        let paused = terminal.press("p", "PAUSED");
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert_eq!(terminal.screen(), paused);
        terminal.press("p", "p pause");
        eventually(|| terminal.screen().lines().next() != paused.lines().next());
        terminal.tmux("resize-window -x 20 -y 6").ok();
        terminal.press("", "Tab next table  ...");
        assert_has(&terminal.press("q", "icanon"), "before\nended with 0\n icanon");
    }
    kill(&pid);
    program.wait().unwrap();
    assert_eq!(sandbox.report("proc.gtrace").number("/completeness/dropped"), 0);
}

#[test]
fn piped_frames_are_plain_and_fit_80_by_24() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.gputrace("-q proc copies distinct 60 launch");
    let (program, pid) = command.args(["bad\x1b[2J\nname", "1", "9000", "sync", "pause"]).start();
    eventually(|| sandbox.gputrace(&format!("top -n 1 {pid}")).ok().stdout.contains("bad"));
    for target in [&pid, &program.id().to_string(), "proc.gtrace"] {
        let frames = sandbox.gputrace(&format!("top -n 2 -d 50ms {target}")).ok().stdout;
        let titles =
            Vec::from_iter(frames.lines().enumerate().filter(|(_, line)| line.starts_with("proc copies")));
        assert!(matches!(titles[..], [(0, _), (..=24, _)]), "{frames}");
        assert!(frames.lines().all(|line| line.chars().count() <= 80 && !line.contains('\x1b')), "{frames}");
        assert_has(&frames, " more\n");
    }
    program.wait_with_output().unwrap();
    let last = sandbox.gputrace("top proc.gtrace --by transfer").ok().stdout;
    assert_eq!(last.matches("ended, the whole run").count(), 1);
    assert_has(&last, "HtoD");
}

#[test]
fn recorded_runs_show_their_lines_and_their_ranks() {
    let sandbox = Sandbox::new();
    let top = |name| sandbox.gputrace(&format!("top {}", recorded(name))).ok().stdout;
    assert_has(&top("mistakes"), ".py:");
    assert!(
        ["rank 0", "rank 1", "Communicating"].iter().all(|part| top("nccl").contains(part)),
        "{}",
        top("nccl")
    );
}

#[test]
fn with_no_argument_it_takes_the_only_run() {
    let sandbox = Sandbox::new();
    if !sandbox.has_namespaces() {
        return;
    }
    let start = |name| {
        format!(
            "$G -q -o {name}.gtrace proc launch {name} 1 10 sleep 60000 & \
        until $G top -n 1 $! 2>/dev/null | grep -q Kernel; do :; done"
        )
    };
    let script = format!(
        "$G top; {}; first=$!; $G top -n 1; {}; $G top; kill $first $!; wait",
        start("first"),
        start("second")
    );
    let outcome = sandbox
        .isolated(r#"exec unshare --pid --fork --mount-proc sh -c "$SCRIPT""#)
        .env("SCRIPT", script)
        .finish();
    assert_has(&outcome.stdout, "proc launch first");
    for part in
        ["no traced program of yours is running", "several traced programs are running", "second.gtrace"]
    {
        assert_has(&outcome.stderr, part);
    }
}

#[test]
fn what_cannot_be_followed_is_named() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("notes.txt"), "These are not the records of any run.").unwrap();
    for (target, message) in
        [("missing.gtrace", "missing.gtrace"), ("notes.txt", "not a gputrace"), (".", "ordinary file")]
    {
        let outcome = sandbox.gputrace(&format!("top {target}")).finish();
        assert_eq!(outcome.status.code(), Some(2));
        assert_has(&outcome.stderr, message);
    }
}
