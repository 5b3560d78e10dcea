//! The backends by name. A new one is one more line in `BACKENDS`.

use std::sync::Arc;

use planforge_backend::Backend;
use planforge_ir::{Error, Result};

type Constructor = fn() -> Arc<dyn Backend>;

/// A backend that is built only with the cargo feature of its name.
macro_rules! optional {
    ($name:literal, $backend:ty) => {{
        #[cfg(feature = $name)]
        let constructor: Option<Constructor> = Some(construct::<$backend>);
        #[cfg(not(feature = $name))]
        let constructor = None;
        ($name, constructor)
    }};
}

const BACKENDS: &[(&str, Option<Constructor>)] = &[
    (DEFAULT, Some(construct::<planforge_backend_native::NativeBackend>)),
    optional!("datafusion", planforge_backend_datafusion::DataFusionBackend),
    optional!("polars", planforge_backend_polars::PolarsBackend),
];

pub(crate) const DEFAULT: &str = "native";
/// A session sets this one up itself, since it has a remote and settings.
pub(crate) const SPARK: &str = "spark";

fn construct<B: Backend + Default + 'static>() -> Arc<dyn Backend> {
    Arc::<B>::default()
}

/// Every name that stands for a backend, whether or not this build can run it.
pub fn backend_names() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().map(|(name, _)| *name).chain([SPARK])
}

/// The backends that this build can run by itself, which leaves out `spark`. The first is the default.
pub fn available_backends() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().filter(|(_, constructor)| constructor.is_some()).map(|(name, _)| *name)
}

pub(crate) fn named(name: &str) -> Result<Arc<dyn Backend>> {
    match BACKENDS.iter().find(|(known, _)| *known == name) {
        Some((_, Some(constructor))) => Ok(constructor()),
        Some((_, None)) => Err(Error::new("BACKEND_NOT_BUILT", format!("This build lacks the {name} backend."))
            .with_help("build it with `cargo install --locked --path crates/cli --all-features`")),
        None => {
            Err(Error::new("BACKEND_NOT_FOUND", format!("There is no backend `{name}`."))
                .suggest(name, backend_names()))
        }
    }
}
