//! The shell, typed into through a pseudo-terminal.

use std::process::Stdio;
use std::time::Duration;

use expectrl::session::OsSession;
use expectrl::{Eof, Expect, Session};

use crate::folder::Folder;

const UP: &str = "\x1b[A";
const CONTROL_C: &str = "\x03";
/// The editor switches bracketed paste on when it starts to read.
const READING: &str = "\x1b[?2004h";

struct Terminal(OsSession);

impl Terminal {
    fn open(folder: &Folder, arguments: &[&str]) -> Terminal {
        let mut command = folder.command(&[&["shell"], arguments].concat());
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        command.env("TERM", "xterm").env("NO_COLOR", "1").env("XDG_STATE_HOME", folder.path("state"));
        let mut terminal = Terminal(Session::spawn(command).unwrap());
        terminal.0.set_expect_timeout(Some(Duration::from_secs(60)));
        terminal.until(READING);
        terminal
    }

    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        String::from_utf8_lossy(self.0.expect(text).unwrap().before()).replace("\r\n", "\n")
    }

    /// Presses the keys and Enter, and checks what is shown before the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str, parts: &[&str]) -> String {
        self.0.send(format!("{keys}\r")).unwrap();
        let shown = self.until(READING);
        parts.iter().for_each(|part| assert!(shown.contains(part), "`{part}` is not in:\n{shown}"));
        shown
    }

    fn leave(mut self) {
        self.0.send("\x04").unwrap();
        self.0.expect(Eof).unwrap();
        assert!(matches!(self.0.get_process().wait(), Ok(expectrl::process::unix::WaitStatus::Exited(_, 0))));
    }
}

#[test]
fn statements_span_lines_and_failures_keep_the_shell() {
    let folder = Folder::with_tables();
    let mut terminal = Terminal::open(&folder, &["--data", "data"]);
    terminal.enter(
        "select sum(amount) as total, ';\r' as text -- ;\rfrom sales\r;",
        &["│   210 ┆ ;\\n  │", "1 row\nTime: "],
    );
    terminal.enter("select amont from sales;", &["UNRESOLVED_COLUMN", "amount"]);
    terminal.enter(".pln", &["There is no command `.pln`", ".plan"]);
    terminal.enter(".rows many", &["Write it as `.rows N`"]);
    terminal.enter(".timing off", &[]);
    for backend in planforge::available_backends() {
        terminal.enter(&format!(".backend {backend}"), &[]);
        let shown = terminal.enter("select max(name) as last from shops;", &[&format!("{backend}> "), "│ south │"]);
        assert!(!shown.contains("Time: "));
    }
    terminal.enter(".plan", &["Before", "After", "Scan shops [name]"]);
    terminal.leave();
}

#[test]
fn tab_completes_tables_columns_functions_and_commands() {
    let folder = Folder::with_tables();
    folder.write("data/odd.csv", "unit price\n7\n");
    let mut terminal = Terminal::open(&folder, &["--data", "data"]);
    terminal.enter("select count(*) from sal\t where amo\t > 45 and regexp_cou\t('aa', 'a') = 2;", &["│        2 │"]);
    terminal.enter("select 'found' from odd where unit\t = 7;", &["│ found │"]);
    terminal.enter(".he\t", &["Read the rule files again"]);
    terminal.leave();
}

#[test]
fn history_outlasts_the_shell_and_holds_no_password() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[]);
    terminal.enter("select 6 *\r7 as answer;", &["42"]);
    terminal.enter("select 'hunter2' as password;", &["hunter2"]);
    terminal.leave();
    assert!(!folder.read("state/planforge/history").contains("hunter2"));
    let mut terminal = Terminal::open(&folder, &[]);
    terminal.enter(UP, &["│     42 │"]);
    terminal.leave();
}

#[test]
fn a_table_fits_the_terminal_and_says_what_it_leaves_out() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[]);
    terminal.0.get_process_mut().set_window_size(40, 24).unwrap();
    terminal
        .enter("select * from values ('乌龙茶', 1), ('tea', 20) as t(name, n);", &["│ 乌龙茶 ┆  1 │\n│ tea    ┆ 20 │"]);
    terminal.enter(".rows 2", &[]);
    let wide = "select repeat(chr(90), 50) a, repeat('y', 50) b, repeat('x', 50) c from range(9);";
    let shown = terminal.enter(wide, &["2 of 9 rows, 2 of 3 columns"]);
    assert_eq!(shown.matches('Z').count(), 100);
    assert!(shown.lines().filter(|line| line.starts_with('│')).all(|line| line.chars().count() <= 40), "{shown}");
    terminal.leave();
}

#[test]
fn control_c_stops_the_query_or_drops_the_line() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[]);
    terminal.enter("create temporary view kept as select 6 * 7 as answer;", &[]);
    terminal.0.send("select max(hash(id)) from range(1000000000000000);\r").unwrap();
    terminal.until("Running for");
    terminal.0.send(CONTROL_C).unwrap();
    assert!(terminal.until(READING).contains("OPERATION_CANCELED"));
    terminal.0.send(format!("select nonsense{CONTROL_C}")).unwrap();
    terminal.until(READING);
    terminal.enter("select * from kept;", &["42"]);
    terminal.leave();
}

#[test]
fn a_changed_rule_file_is_reloaded_and_a_broken_one_is_not() {
    let folder = Folder::with_tables();
    let rule = |name: &str| {
        format!(
            r#"(table t "s STRING") (rule {name} "Twice reversed is as before." (phase scalar)
            (match (reverse (reverse ?text))) (then ?text)
            (fires "select reverse(reverse(s)) from t") (skips "select reverse(s) from t"))"#
        )
    };
    folder.write("team.rules", rule("first-draft"));
    let mut terminal = Terminal::open(&folder, &["--data", "data", "--rules", "team.rules"]);
    terminal.enter(".plan select reverse(reverse(name)) from shops", &["first-draft"]);
    folder.write("team.rules", "(rule");
    terminal.enter(".reload", &["error", "team.rules"]);
    terminal.enter(".plan", &["first-draft"]);
    folder.write("team.rules", rule("second-draft"));
    terminal.enter(".reload", &[" rules."]);
    assert!(!terminal.enter(".plan", &["second-draft"]).contains("first-draft"));
    terminal.enter(".why second-\t", &["`second-draft` fired"]);
    terminal.leave();
}

#[test]
fn without_a_terminal_the_shell_points_to_run() {
    Folder::new().call(&["shell"]).fails(2, &["needs a terminal", "planforge run"]);
}

#[test]
fn the_program_describes_itself() {
    let folder = Folder::new();
    let backends = Vec::from_iter(planforge::available_backends()).join(", ");
    assert!(folder.call(&["--version"]).succeeds().contains(&format!("(backends: {backends}, spark)")));
    assert!(folder.call(&["--help"]).succeeds().contains("Examples:\n  planforge run"));
    folder.write("completions", folder.call(&["completions", "bash"]).succeeds());
    let script = "source completions; COMP_WORDS=(planforge run --spi); COMP_CWORD=2; _planforge planforge --spi run; echo $COMPREPLY";
    let completed = std::process::Command::new("bash").args(["-c", script]).current_dir(folder.path("")).output();
    assert_eq!(completed.unwrap().stdout, b"--spill-dir\n");
}
