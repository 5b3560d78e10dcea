//! `spark.catalog`. Most of its methods are the SQL statement of the same name, with the rows in another shape.

use planforge::{Error, Result};
use planforge_binder::unresolved::{Expression, Name, Relation, RelationKind, name_parts};
use planforge_binder::{CatalogEntry, GLOBAL_VIEWS, Lifetime};
use planforge_connect_proto::catalog::CatType;
use planforge_connect_proto::{self as proto, types};
use planforge_functions::type_name;
use planforge_ir::{DataType, Value};
use planforge_sql::print::{identifier, string};

use crate::failure::required;
use crate::frames::{constant, rows_as_values, text};
use crate::schema;
use crate::state::State;

const CATALOG: &str = "spark_catalog";
const SCHEMA: &str = "default";

/// Carries out a request, and gives the relation of its answer.
pub fn answer(state: &mut State, frame: &proto::Relation, request: &proto::Catalog) -> Result<Relation> {
    let statement = match required(request.cat_type.as_ref())? {
        CatType::SetCurrentDatabase(own) => format!("USE {}", quoted(&own.db_name)?),
        CatType::SetCurrentCatalog(own) if own.catalog_name == CATALOG => format!("USE {SCHEMA}"),
        CatType::RecoverPartitions(own) => format!("MSCK REPAIR TABLE {}", quoted(&own.table_name)?),
        CatType::CacheTable(own) => format!("CACHE LAZY TABLE {}", quoted(&own.table_name)?),
        CatType::UncacheTable(own) => format!("UNCACHE TABLE {}", quoted(&own.table_name)?),
        CatType::ClearCache(_) => "CLEAR CACHE".to_owned(),
        CatType::RefreshTable(own) => format!("REFRESH TABLE {}", quoted(&own.table_name)?),
        CatType::RefreshByPath(own) => format!("REFRESH {}", string(&own.path)),
        CatType::DropTable(own) => format!("DROP TABLE {}{}", if_exists(own.if_exists), quoted(&own.table_name)?),
        CatType::DropView(own) => format!("DROP VIEW {}{}", if_exists(own.if_exists), quoted(&own.view_name)?),
        CatType::TruncateTable(own) => format!("TRUNCATE TABLE {}", quoted(&own.table_name)?),
        CatType::AnalyzeTable(own) => {
            format!(
                "ANALYZE TABLE {} COMPUTE STATISTICS{}",
                quoted(&own.table_name)?,
                if own.no_scan { " NOSCAN" } else { "" }
            )
        }
        CatType::CreateTable(own) => {
            // The client sends this again whenever it uses the frame that it got.
            let mut is_new = false;
            state.remember(frame, || {
                is_new = true;
                Ok(())
            })?;
            if is_new {
                run(state, &create_table(own)?)?;
            }
            return state.convert(frame);
        }
        other => return Ok(relation_of(report(state, other)?)),
    };
    run(state, &statement).map(|_| Relation::new(RelationKind::Project(relation_of(Vec::new()), Vec::new()), None))
}

fn if_exists(is_lenient: bool) -> &'static str {
    if is_lenient { "IF EXISTS " } else { "" }
}

fn quoted(name: &str) -> Result<String> {
    Ok(Vec::from_iter(name_parts(name)?.iter().map(|part| identifier(&part.text))).join("."))
}

fn like(pattern: &Option<String>) -> String {
    pattern.as_deref().map(|pattern| format!(" LIKE {}", string(pattern))).unwrap_or_default()
}

fn run(state: &mut State, statement: &str) -> Result<Vec<Vec<Value>>> {
    rows_as_values(state.host.sql(statement)?)
}

fn create_table(request: &proto::CreateTable) -> Result<String> {
    let columns = request.schema.as_ref().map(|own| types::decode(Some(own))).transpose()?.map(schema::columns);
    let columns =
        columns.filter(|all| !all.is_empty()).map(|all| format!(" ({})", schema::ddl(&all))).unwrap_or_default();
    let options = request
        .options
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .chain(request.path.iter().map(|path| ("path", path)));
    let options = Vec::from_iter(options.map(|(key, value)| format!("{} {}", string(key), string(value)))).join(", ");
    let options = if options.is_empty() { options } else { format!(" OPTIONS ({options})") };
    let format = identifier(request.source.as_deref().unwrap_or("parquet"));
    Ok(format!("CREATE TABLE {}{columns} USING {format}{options}", quoted(&request.table_name)?))
}

fn relation_of(rows: Vec<Vec<Expression>>) -> Relation {
    let has_rows = constant(Value::Boolean(!rows.is_empty()), DataType::Boolean);
    let rows = if rows.is_empty() { vec![vec![text("")]] } else { rows };
    Relation::new(RelationKind::Filter(Relation::new(RelationKind::Values(rows), None), has_rows), None)
}

fn flag(value: bool) -> Expression {
    constant(Value::Boolean(value), DataType::Boolean)
}

fn optional(value: Option<&str>) -> Expression {
    value.map_or_else(|| constant(Value::Null, DataType::String), text)
}

fn names(rows: Vec<Vec<Value>>, place: usize) -> Vec<String> {
    rows.iter()
        .filter_map(|row| if let Value::String(name) = &row[place] { Some(name.to_string()) } else { None })
        .collect()
}

fn full_name(schema: &Option<String>, name: &str) -> Result<Vec<Name>> {
    Ok(schema.iter().map(Name::new).chain(name_parts(name)?).collect())
}

fn report(state: &mut State, request: &CatType) -> Result<Vec<Vec<Expression>>> {
    let one = |value| Ok(vec![vec![value]]);
    let is_default =
        |name: &str| name.eq_ignore_ascii_case(SCHEMA) || name.eq_ignore_ascii_case(&format!("{CATALOG}.{SCHEMA}"));
    let warehouse = state.host.settings().remove("spark.sql.warehouse.dir");
    let database = |name: &str| {
        vec![
            text(name),
            text(CATALOG),
            optional(is_default(name).then_some("default database")),
            optional(warehouse.as_deref()),
        ]
    };
    let read = |name: Vec<Name>| Relation::new(RelationKind::Table(name), None);
    match request {
        CatType::CurrentDatabase(_) => one(text(SCHEMA)),
        CatType::CurrentCatalog(_) => one(text(CATALOG)),
        CatType::ListCatalogs(proto::ListCatalogs { pattern: None }) => Ok(vec![vec![text(CATALOG), optional(None)]]),
        CatType::ListDatabases(own) => Ok(names(run(state, &format!("SHOW DATABASES{}", like(&own.pattern)))?, 0)
            .iter()
            .map(|name| database(name))
            .collect()),
        CatType::DatabaseExists(own) => one(flag(
            is_default(&own.db_name) || names(run(state, "SHOW DATABASES")?, 0).contains(&own.db_name.to_lowercase()),
        )),
        CatType::GetDatabase(own) if is_default(&own.db_name) => Ok(vec![database(SCHEMA)]),
        CatType::ListTables(proto::ListTables { db_name, pattern })
        | CatType::ListViews(proto::ListViews { db_name, pattern })
            if db_name.as_deref().is_none_or(is_default) =>
        {
            let kind = if matches!(request, CatType::ListViews(_)) { "VIEWS" } else { "TABLES" };
            let rows = run(state, &format!("SHOW {kind}{}", like(pattern)))?;
            let tables = names(rows.clone(), 1).into_iter().zip(rows);
            Ok(tables.map(|(name, row)| table(state, &name, row[2] == Value::Boolean(true))).collect())
        }
        CatType::GetTable(own) => {
            let name = full_name(&own.db_name, &own.table_name)?;
            state.host.describe(&read(name.clone()))?;
            let last = &required(name.last())?.text;
            Ok(vec![table(
                state,
                last,
                name.len() == 1 && state.host.catalog().get(Lifetime::Temporary, last).is_some(),
            )])
        }
        CatType::TableExists(own) => match state.host.describe(&read(full_name(&own.db_name, &own.table_name)?)) {
            Err(error) if error.class() == "TABLE_OR_VIEW_NOT_FOUND" => one(flag(false)),
            Err(error) if state.host.remote().is_some() => Err(error),
            _ => one(flag(true)),
        },
        CatType::ListColumns(own) => {
            let name = full_name(&own.db_name, &own.table_name)?;
            let described = run(
                state,
                &format!("DESCRIBE {}", Vec::from_iter(name.iter().map(|part| identifier(&part.text))).join(".")),
            )?;
            let keys = Vec::from_iter(names(described, 0).into_iter().skip_while(|name| name != "# col_name"));
            let row = |own: &planforge::FrameColumn| {
                let flags = [own.nullability.is_nullable, keys.contains(&own.name), false, false].map(flag);
                [text(&own.name), optional(None), text(&type_name(&own.data_type))].into_iter().chain(flags).collect()
            };
            Ok(state.host.describe(&read(name))?.iter().map(row).collect())
        }
        CatType::ListPartitions(own) => {
            Ok(names(run(state, &format!("SHOW PARTITIONS {}", quoted(&own.table_name)?))?, 0)
                .iter()
                .map(|name| vec![text(name)])
                .collect())
        }
        CatType::FunctionExists(own) => {
            let (known, name) = (names(run(state, "SHOW FUNCTIONS")?, 0), own.function_name.to_lowercase());
            one(flag(known.iter().any(|known| *known == name || known.ends_with(&format!(".{name}")))))
        }
        CatType::IsCached(own) => {
            let name = name_parts(&own.table_name)?;
            state.host.describe(&read(name.clone()))?;
            let last = required(name.last())?.text.to_lowercase();
            one(flag(state.host.catalog().cached.keys().any(|(cached, _)| *cached == last)))
        }
        CatType::DropTempView(own) => {
            one(flag(state.host.catalog_mut().remove(Lifetime::Temporary, &own.view_name).is_some()))
        }
        CatType::DropGlobalTempView(own) => one(flag(
            state
                .host
                .catalog_mut()
                .remove(Lifetime::Permanent, &format!("{GLOBAL_VIEWS}.{}", own.view_name))
                .is_some(),
        )),
        other => {
            let method = String::from_iter(format!("{other:?}").chars().take_while(char::is_ascii_alphabetic));
            Err(Error::not_implemented(format_args!("This use of the catalog's {method}")))
        }
    }
}

/// A row of `listTables`.
fn table(state: &State, name: &str, is_temporary: bool) -> Vec<Expression> {
    let kind = match state.host.catalog().get(Lifetime::Permanent, name) {
        _ if is_temporary => Some("TEMPORARY"),
        Some(CatalogEntry::View(_)) => Some("VIEW"),
        Some(CatalogEntry::Files(files)) if files.is_managed => Some("MANAGED"),
        found => found.map(|_| "EXTERNAL"),
    };
    let namespace = Value::List((!is_temporary).then(|| Value::String(SCHEMA.into())).into_iter().collect());
    let namespace = constant(namespace, DataType::Array(DataType::String.into()));
    vec![
        text(name),
        optional((!is_temporary).then_some(CATALOG)),
        namespace,
        optional(None),
        optional(kind),
        flag(is_temporary),
    ]
}
