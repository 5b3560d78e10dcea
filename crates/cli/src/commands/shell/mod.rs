//! `planforge shell`: reads statements and commands from a terminal. No failure of one ends the shell.

mod command;
mod editing;
mod table;

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use planforge::{Error, Interrupt, Session, Statement};
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use self::command::Command;
use self::editing::Prompt;
use crate::commands::rules::why;
use crate::explanation::text;
use crate::failure::{Failure, warn};
use crate::formats;
use crate::options::SessionOptions;
use crate::ticker::Ticker;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    session: SessionOptions,
}

struct Shell<'a> {
    /// Completion reads it while a line is typed.
    session: &'a RefCell<Session>,
    backend: String,
    last_query: Option<Statement>,
    rows_shown: usize,
    is_timed: bool,
}

pub fn execute(arguments: &Arguments) -> Result<(), Failure> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::WrongCall("the shell needs a terminal: `planforge run` takes a script"));
    }
    let session = RefCell::new(arguments.session.session()?);
    let (backend, running) = (arguments.session.backend().to_owned(), stopped_by_control_c()?);
    let mut shell = Shell { session: &session, backend, last_query: None, rows_shown: 40, is_timed: true };
    let mut prompt = Prompt::new(&session)?;
    println!("End a statement with a semicolon. `.help` lists the commands.");
    while let Some(input) = prompt.read(&format!("{}> ", shell.backend))? {
        let interrupt = Interrupt::default();
        *running.lock().unwrap_or_else(PoisonError::into_inner) = interrupt.clone();
        session.borrow_mut().set_interrupt(interrupt);
        let outcome = match Command::parse(&input) {
            Ok(Some(Command::Quit)) => break,
            Ok(Some(command)) => shell.obey(command),
            Ok(None) => shell.run(&input, prompt.width),
            Err(error) => Err(error.into()),
        };
        // Completion must not meet an interrupt that is still raised.
        session.borrow_mut().set_interrupt(Interrupt::default());
        outcome.map_err(Failure::report).ok();
    }
    Ok(())
}

/// From now on, Ctrl-C raises whichever interrupt is in this place.
fn stopped_by_control_c() -> io::Result<Arc<Mutex<Interrupt>>> {
    let (running, mut signals) = (Arc::new(Mutex::new(Interrupt::default())), Signals::new([SIGINT])?);
    let watched = running.clone();
    let watch = move || signals.forever().for_each(|_| watched.lock().unwrap_or_else(PoisonError::into_inner).raise());
    std::thread::Builder::new().spawn(watch)?;
    Ok(running)
}

impl Shell<'_> {
    fn run(&mut self, script: &str, width: u16) -> Result<(), Failure> {
        let (mut session, mut screen) = (self.session.borrow_mut(), io::stdout());
        for statement in Statement::parse_script("<shell>", script)? {
            if statement.is_query() {
                self.last_query = Some(statement.clone());
            }
            let (start, mut ticker) = (Instant::now(), Ticker::start(session.progress()));
            let rows = session.run(&statement)?;
            let (warnings, notices) = (rows.warnings().to_vec(), rows.notices());
            if statement.is_explain() {
                formats::write_lines(rows, &mut ticker.before(&mut screen, true))?;
            } else if !rows.schema().fields().is_empty() {
                table::write(rows, self.rows_shown, width, &mut ticker.before(&mut screen, true))?;
            }
            ticker.stop();
            warn(&[warnings, notices.take()].concat());
            if self.is_timed {
                writeln!(screen, "Time: {:.3} s", start.elapsed().as_secs_f64())?;
            }
        }
        Ok(())
    }

    fn obey(&mut self, command: Command) -> Result<(), Failure> {
        let (mut session, mut screen) = (self.session.borrow_mut(), io::stdout());
        match command {
            Command::Backend(name) => {
                session.set_backend(name)?;
                name.clone_into(&mut self.backend);
            }
            Command::Plan(sql) => {
                if let Some(query) = Statement::parse_script("<shell>", sql)?.pop() {
                    self.last_query = Some(Some(query).filter(Statement::is_query).ok_or_else(no_query)?);
                }
                let explanation = session.explain(self.last_query.as_ref().ok_or_else(no_query)?)?;
                warn(&explanation.warnings);
                text::write(&explanation, &mut screen)?;
            }
            Command::Why(rule) => {
                let (why, warnings) = session.why(rule, self.last_query.as_ref().ok_or_else(no_query)?)?;
                warn(&warnings);
                why::write(rule, why, &mut screen)?;
            }
            Command::Rules(path) => {
                session.add_rules(path)?;
                writeln!(screen, "{} rules.", session.rules().len())?;
            }
            Command::Reload => {
                session.reload_rules()?;
                writeln!(screen, "{} rules.", session.rules().len())?;
            }
            Command::Rows(count) => self.rows_shown = count,
            Command::Timing(is_on) => self.is_timed = is_on,
            Command::Help => command::write_help(&mut screen)?,
            Command::Quit => {}
        }
        Ok(())
    }
}

fn no_query() -> Error {
    Error::new("NO_QUERY", "There is no query to plan.").with_help("run one first, or write one after `.plan`")
}
