//! Files as the start of a frame.

use planforge_binder::format_named;
use planforge_binder::unresolved::{Name, RelationKind};
use planforge_ir::Result;
use planforge_storage::Source;

use super::DataFrame;

/// The format, options and schema of files to read. [`Session::read`](crate::Session::read) gives one for Parquet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    /// Or the first mistake that was made in describing it.
    pub(super) source: Result<Source>,
}

impl Reader {
    pub(super) fn new() -> Reader {
        Reader { source: Ok(Source::default()) }
    }

    /// `parquet`, `csv`, `json`, `text` or `jdbc`.
    pub fn format(self, name: &str) -> Reader {
        Reader {
            source: self.source.and_then(|source| Ok(Source { format: format_named(&Name::new(name))?, ..source })),
        }
    }

    /// One of Spark's options for the format, such as `header`.
    pub fn option(mut self, key: &str, value: impl ToString) -> Reader {
        if let Ok(source) = &mut self.source {
            source.options.insert(key.to_lowercase(), value.to_string());
        }
        self
    }

    /// The columns, such as `id INT, page STRING`. Without this they are found in the files.
    pub fn schema(self, schema: &str) -> Reader {
        let fields = planforge_sql::parse_schema(schema).map_err(|error| error.in_file("<schema>", schema));
        // A file can hold NULL whatever is declared.
        let fields =
            fields.map(|all| all.into_iter().map(|own| planforge_ir::Field { nullable: true, ..own }).collect());
        Reader { source: self.source.and_then(|source| Ok(Source { schema: Some(fields?), ..source })) }
    }

    /// The rows of these files, folders, globs or URLs.
    pub fn load(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> DataFrame {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        DataFrame::of(self.source.map(|source| RelationKind::Read(Source { paths, ..source })))
    }

    /// The rows of Parquet files.
    pub fn parquet(self, path: &str) -> DataFrame {
        self.format("parquet").load([path])
    }

    /// The rows of CSV files.
    pub fn csv(self, path: &str) -> DataFrame {
        self.format("csv").load([path])
    }

    /// The rows of a database's table, given a URL such as `jdbc:mysql://host/shop`.
    pub fn jdbc(self, url: &str, table: &str) -> DataFrame {
        self.format("jdbc").option("url", url).option("dbtable", table).load([""; 0])
    }

    /// The rows of JSON files.
    pub fn json(self, path: &str) -> DataFrame {
        self.format("json").load([path])
    }
}
