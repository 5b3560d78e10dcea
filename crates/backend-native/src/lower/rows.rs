//! Lowers the operators that give rows of a table, more rows, or more columns: scans, explodes and windows.

use std::sync::Arc;

use planforge_functions::Predicate;
use planforge_functions::explode::Exploder;
use planforge_functions::window::WindowEvaluator;
use planforge_ir::{Column, ColumnSet, Explode, Operator, Plan, Result, Scan, Window};

use super::{Lowering, SentFilter, Stream, columns_of, only, positions, renamed};
use crate::partition::Partitions;
use crate::scan::{SplitScan, TableScan};
use crate::transform::Filter;
use crate::window::WindowSource;

impl Lowering<'_> {
    pub(super) fn scan(&mut self, scan: &Scan, needed: &ColumnSet, filters: &[SentFilter]) -> Result<Stream> {
        let reading = |set: &ColumnSet| {
            let columns = scan.columns.iter().filter(|read| set.contains(read.column.id)).cloned().collect();
            Scan { columns, ..scan.clone() }
        };
        let mut line = self.names.line(&Operator::Scan(reading(needed))).to_string();
        let read = reading(&needed.union(&columns_of(&scan.conditions)));
        if let Some(splits) = scan.table.splits(&read)? {
            let layout: Vec<Column> = read.columns.into_iter().map(|read| read.column).collect();
            let stream = self.add_source(Arc::new(SplitScan(splits)), line, &[], &layout);
            self.graph[stream.pipelines[0]].is_serial = self.keeps_file_order;
            if scan.conditions.is_empty() {
                return Ok(stream);
            }
            let (predicate, kept) = (Predicate::new(&scan.conditions, &layout)?, only(&layout, needed));
            self.add_stage(&stream, Arc::new(Filter { predicate, kept: positions(&kept, &layout)? }), None);
            return Ok(self.coalesce(Stream { layout: kept, ..stream }));
        }
        let used: Vec<_> = filters.iter().map(|sent| (sent.column.clone(), sent.filter.clone())).collect();
        let source = TableScan::new(scan, needed, &used, self.gauge.clone())?;
        for sent in filters {
            line += &format!("\n    keeping {} in the keys of join {}", self.names.column(&sent.column), sent.join);
        }
        let (layout, makers) = (source.layout(), filters.iter().map(|sent| sent.maker).collect::<Vec<_>>());
        let stream = self.add_source(Arc::new(source), line, &makers, &layout);
        Ok(if scan.conditions.is_empty() && filters.is_empty() { stream } else { self.coalesce(stream) })
    }

    pub(super) fn explode(
        &mut self,
        explode: &Explode,
        input: &Plan,
        needed: &ColumnSet,
        filters: &[SentFilter],
    ) -> Result<Stream> {
        let input = self.lower(input, &needed.union(explode.array.columns()), filters)?;
        let kept = only(&input.layout, needed);
        let exploder = Exploder::new(explode, &input.layout, positions(&kept, &input.layout)?)?;
        let operator = Operator::Explode(explode.clone());
        self.add_stage(&input, Arc::new(exploder), Some(self.names.line(&operator).to_string()));
        Ok(Stream { layout: operator.output_columns(&[&kept]), ..input })
    }

    /// Only a filter on a partition column is passed on: any other would change the values of the rows that stay.
    pub(super) fn window(
        &mut self,
        all: &Window,
        input: &Plan,
        needed: &ColumnSet,
        sent: &[SentFilter],
    ) -> Result<Stream> {
        let calls: Vec<_> = all.calls.iter().filter(|call| needed.contains(call.column.id)).cloned().collect();
        if calls.is_empty() {
            return self.lower(input, needed, sent);
        }
        let window = Window { calls, ..all.clone() };
        let operator = Operator::Window(window.clone());
        let filters = renamed(sent, all.partition.iter().zip(&all.partition));
        let input = self.lower(input, &needed.union(&operator.columns_read()), &filters)?;
        let (line, layout) = (self.names.line(&operator).to_string(), operator.output_columns(&[&input.layout]));
        let partitions = Arc::new(Partitions::new(positions(&all.partition, &input.layout)?, &self.workspace(&line)));
        let held = match all.partition.is_empty() {
            true => "Keep all rows".to_owned(),
            false => format!("Partition by {}", self.names.columns(&all.partition)),
        };
        self.weigh(&input);
        self.add_stage(&input, partitions.clone(), Some(held));
        let source = WindowSource { evaluator: WindowEvaluator::new(&window, &input.layout)?, input: partitions };
        Ok(self.add_source(Arc::new(source), line, &input.pipelines, &layout))
    }
}
