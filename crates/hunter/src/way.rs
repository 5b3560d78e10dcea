//! One way to plan and run a query: a backend, and perhaps all that can be done to make it go otherwise.

use std::fmt;
use std::num::NonZeroUsize;

use planforge_backend::{Backend, Pool, Resources};
use planforge_ir::{EvalMode, Query, Result};
use planforge_optimizer::{Handicap, Optimized, RuleSet, Settings};
use planforge_verify::{Row, rows_of};
use rand::RngExt;
use rand::rngs::StdRng;

pub struct Engine {
    pub name: &'static str,
    backend: &'static dyn Backend,
}

/// The backends of this build, the native one first.
pub const ENGINES: &[Engine] = &[
    Engine { name: "native", backend: &planforge_backend_native::NativeBackend },
    #[cfg(feature = "datafusion")]
    Engine { name: "datafusion", backend: &planforge_backend_datafusion::DataFusionBackend },
    #[cfg(feature = "polars")]
    Engine { name: "polars", backend: &planforge_backend_polars::PolarsBackend },
];

#[derive(Clone)]
pub struct Way {
    pub engine: &'static Engine,
    optimizes: bool,
    disabled: Vec<String>,
    handicap: Handicap,
    never_broadcasts: bool,
    resources: Resources,
}

impl Way {
    /// As a user gets it.
    pub fn usual(engine: &'static Engine) -> Way {
        let (disabled, handicap, resources) = Default::default();
        Way { engine, optimizes: true, disabled, handicap, never_broadcasts: false, resources }
    }

    /// With a plan that would not win, on other threads and in other batches.
    pub fn unusual(engine: &'static Engine, rules: &RuleSet, random: &mut StdRng) -> Way {
        let share_off = [0.0, 0.0, 0.1, 0.5][random.random_range(0..4)];
        let names = rules.files().flat_map(|file| &file.rules).map(|rule| rule.name.clone());
        let disabled = names.filter(|_| random.random_bool(share_off)).collect();
        let noise = random.random_bool(0.8).then(|| random.random());
        let firings = random.random_bool(0.1).then(|| random.random_range(0..12));
        let threads = NonZeroUsize::MIN.saturating_add(random.random_range(0..4));
        let batch_rows = NonZeroUsize::new(random.random_range(0..4));
        // The engines would only fail under such a limit.
        let limit =
            [None, Some(0), Some(2_000), Some(20_000)][random.random_range(0..4)].filter(|_| engine.name == "native");
        Way {
            engine,
            optimizes: random.random_bool(0.9),
            disabled,
            handicap: Handicap { noise, firings },
            never_broadcasts: random.random_bool(0.25),
            resources: Resources {
                batch_rows,
                memory: limit.map_or_else(Pool::of_process, |_| Pool::new(limit, None)),
                ..Resources::with_threads(threads)
            },
        }
    }

    /// Whether the optimizer has all its rules and its whole budget, so that it should have nothing to warn of.
    pub fn is_unhindered(&self) -> bool {
        self.disabled.is_empty() && self.handicap.firings.is_none()
    }

    pub fn plan(&self, query: &Query, rules: &RuleSet, mode: EvalMode) -> Result<Optimized> {
        let settings = Settings {
            handicap: self.handicap,
            broadcast_threshold: self.never_broadcasts.then_some(-1),
            ..Settings::new(self.engine.backend.profile(), mode)
        };
        if !self.optimizes {
            let (rules_applied, rules_fired, warnings) = Default::default();
            return Ok(Optimized {
                query: planforge_optimizer::lower(query, &settings)?,
                rules_applied,
                rules_fired,
                warnings,
            });
        }
        let mut rules = rules.clone();
        self.disabled.iter().try_for_each(|name| rules.disable_exactly(name))?;
        planforge_optimizer::optimize(query, &rules, &settings)
    }

    pub fn run(&self, physical: &Query) -> Result<Vec<Row>> {
        rows_of(&self.engine.backend.execute(physical, &self.resources)?.collect::<Result<Vec<_>>>()?)
    }

    /// The same with one peculiarity less each.
    pub fn plainer(&self) -> Vec<Way> {
        let usual = Way::usual(self.engine);
        let (handicap, resources) = (self.handicap, &self.resources);
        let mut ways = vec![
            usual.clone(),
            Way { optimizes: true, ..self.clone() },
            Way { disabled: Vec::new(), ..self.clone() },
            Way { never_broadcasts: false, ..self.clone() },
            Way { handicap: Handicap { noise: None, ..handicap }, ..self.clone() },
            Way { handicap: Handicap { firings: None, ..handicap }, ..self.clone() },
            Way { resources: Resources { batch_rows: None, ..resources.clone() }, ..self.clone() },
            Way { resources: Resources { memory: Pool::of_process(), ..resources.clone() }, ..self.clone() },
            Way { resources: Resources { threads: usual.resources.threads, ..resources.clone() }, ..self.clone() },
        ];
        let without = |place| [&self.disabled[..place], &self.disabled[place + 1..]].concat();
        ways.extend((0..self.disabled.len()).map(|place| Way { disabled: without(place), ..self.clone() }));
        ways.retain(|way| way.to_string() != self.to_string());
        ways
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Way { handicap, resources, .. } = self;
        let peculiarities = [
            (!self.optimizes).then(|| "unoptimized".to_owned()),
            (!self.disabled.is_empty()).then(|| format!("without {}", self.disabled.join(" "))),
            self.never_broadcasts.then(|| "never broadcasting".to_owned()),
            handicap.noise.map(|_| "with random costs".to_owned()),
            handicap.firings.map(|firings| format!("with a budget of {firings} firings")),
            (resources.threads != Resources::default().threads).then(|| format!("on {} threads", resources.threads)),
            resources.batch_rows.map(|rows| format!("in batches of {rows}")),
            resources.memory.given_limit().map(|bytes| format!("in {bytes} bytes of memory")),
        ];
        f.write_str(self.engine.name)?;
        peculiarities.iter().flatten().try_for_each(|text| write!(f, ", {text}"))
    }
}
