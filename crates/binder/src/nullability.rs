//! The nullability that Spark declares for a bound relation's columns. As there, a filter proves nothing.

use std::collections::HashMap;

use planforge_functions::{Nullabilities, Nullability};
use planforge_ir::{Column, JoinKind, Operator, Plan, SharedId, WindowFunction, with_stack};

use crate::binder::{Binder, Bound};

impl Binder<'_> {
    /// That of each visible column.
    pub fn nullability(&self, bound: &Bound) -> Vec<Nullability> {
        let mut walk = Walk { declared: &self.declared, known: Nullabilities::default(), shared: HashMap::new() };
        walk.plan(&bound.plan);
        walk.of_columns(&bound.scope.columns())
    }
}

struct Walk<'a> {
    declared: &'a Nullabilities,
    /// Of the columns of the plan that was walked last. An outer join changes that of an id.
    known: Nullabilities,
    shared: HashMap<SharedId, Vec<Nullability>>,
}

impl Walk<'_> {
    fn of_columns(&self, columns: &[Column]) -> Vec<Nullability> {
        columns.iter().map(|column| self.known.get(column)).collect()
    }

    fn set_all(&mut self, columns: &[Column], all: Vec<Nullability>) {
        columns.iter().zip(all).for_each(|(column, own)| self.known.set(column, own));
    }

    fn input(&mut self, plan: &Plan, columns: &[Column]) -> Vec<Nullability> {
        with_stack(|| self.plan(plan));
        self.of_columns(columns)
    }

    fn plan(&mut self, plan: &Plan) {
        let (inputs, columns) = (plan.inputs(), plan.columns());
        match plan.operator() {
            Operator::Scan(_) => {
                self.set_all(columns, columns.iter().map(|column| self.declared.get(column)).collect())
            }
            Operator::Range(range) => self.known.set(&range.column, Nullability::nowhere(&range.column.data_type)),
            Operator::Values(values) => {
                for (place, column) in columns.iter().enumerate() {
                    let cells = values.rows.iter().map(|row| Nullability::of_value(&row[place], &column.data_type));
                    self.known.set(column, Nullability::any_of(&column.data_type, cells));
                }
            }
            Operator::Shared(id) => {
                let all = self.shared.get(id).cloned().unwrap_or_else(|| self.input(&inputs[0], columns));
                self.shared.insert(*id, all.clone());
                self.set_all(columns, all);
            }
            Operator::Union(union) => {
                let branches = inputs.iter().zip(&union.branches).map(|(input, branch)| self.input(input, branch));
                let branches = Vec::from_iter(branches);
                for (place, column) in columns.iter().enumerate() {
                    let choices = branches.iter().map(|branch| branch[place].clone());
                    self.known.set(column, Nullability::any_of(&column.data_type, choices));
                }
            }
            Operator::Join(join) => {
                let sides = [0, 1].map(|side| self.input(&inputs[side], inputs[side].columns()));
                for ((input, all), pads) in
                    inputs.iter().zip(sides).zip([join.kind.pads_left(), join.kind.pads_right()])
                {
                    self.set_all(input.columns(), all.into_iter().map(|own| own.or_null(pads)).collect());
                }
                if let JoinKind::Mark(mark) = &join.kind {
                    self.known.set(mark, Nullability::nowhere(&mark.data_type));
                }
            }
            operator => {
                inputs.iter().for_each(|input| with_stack(|| self.plan(input)));
                self.computed(operator);
            }
        }
    }

    /// Enters the columns that an operator adds to those of its one input.
    fn computed(&mut self, operator: &Operator) {
        let known = &mut self.known;
        match operator {
            Operator::Project(projections) => {
                for projection in projections.iter().filter(|projection| !projection.is_kept()) {
                    let own = known.of(&projection.expr);
                    known.set(&projection.column, own);
                }
            }
            Operator::Aggregate(aggregate) => {
                for named in &aggregate.aggregates {
                    let own = known.of_aggregate(&named.call);
                    known.set(&named.column, own);
                }
            }
            Operator::Window(window) => {
                for call in &window.calls {
                    let data_type = &call.column.data_type;
                    let own = match &call.function {
                        WindowFunction::Aggregate(aggregate, _) => known.of_aggregate(aggregate),
                        WindowFunction::Lead { value, default, .. } => {
                            Nullability::any_of(data_type, [known.of(value), known.of(default)])
                        }
                        WindowFunction::Nth { value, .. } => known.of(value).or_null(true),
                        _ => Nullability::nowhere(data_type),
                    };
                    known.set(&call.column, own);
                }
            }
            Operator::Explode(explode) => {
                let element = known.of(&explode.array).parts.pop();
                let position = explode.position.iter().map(|column| (column, Nullability::nowhere(&column.data_type)));
                for (column, own) in position.chain(element.map(|element| (&explode.element, element))) {
                    known.set(column, own.or_null(explode.outer));
                }
            }
            _ => {}
        }
    }
}
