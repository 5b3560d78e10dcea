//! Binds calls of foreign code, and the tables that it makes.

use planforge_ir::{DataType, Error, Expr, Result, Value};

use crate::aggregate::unsupported_syntax;
use crate::binder::{Binder, Bound};
use crate::is_built_in;
use crate::unresolved::{Call, Expression, ExpressionKind, ForeignRoutine, ForeignTable, Name, Occasion, WindowSpec};

impl Binder<'_> {
    fn occasion(&self) -> Occasion {
        Occasion { zone: self.context.zone, interrupt: self.catalog.interrupt.clone() }
    }

    /// The value of `call`, which is all of `expression`, if its name is that of a registered function.
    pub fn registered(
        &mut self,
        expression: &Expression,
        call: &Call,
        window: Option<&WindowSpec>,
    ) -> Result<Option<Expr>> {
        let name = call.name.key();
        let Some(routine) = self.catalog.foreign.get(&name).filter(|_| !is_built_in(&name)) else { return Ok(None) };
        unsupported_syntax(call, false)?;
        let value = self.foreign(routine, &call.args, window)?;
        let spelt = ExpressionKind::Foreign(routine.clone(), call.args.clone(), window.cloned());
        let title = self.frame.titles.title(&Expression::new(spelt, None));
        self.frame.titles.spell(expression, || title);
        Ok(Some(value))
    }

    pub fn foreign(
        &mut self,
        routine: &ForeignRoutine,
        args: &[Expression],
        window: Option<&WindowSpec>,
    ) -> Result<Expr> {
        let args = match (routine.is_aggregate, window) {
            (false, None) => self.arguments(args)?,
            (false, Some(_)) => {
                let message = format!("`{}` is no aggregate, and cannot have a window.", routine.name);
                return Err(Error::new("UNSUPPORTED_EXPR_FOR_WINDOW", message));
            }
            (true, _) => {
                let rows =
                    Call::plain(Name::new("collect_list"), vec![Expression::call("struct", args.to_vec(), None)]);
                let rows = match window {
                    Some(window) => ExpressionKind::Over(rows, window.clone()),
                    None => ExpressionKind::Call(rows),
                };
                let rows = self.expression(&Expression::new(rows, None))?;
                if window.is_none() {
                    let zero = Expr::literal(Value::Integer(0), DataType::Int32);
                    self.frame.aggregates.has_rows =
                        Some(self.apply("<", vec![zero, self.apply("size", vec![rows.clone()])?])?);
                }
                vec![rows]
            }
        };
        Ok(self.localized((routine.resolve)(args, &self.occasion())?))
    }

    pub fn foreign_table(&mut self, table: &ForeignTable) -> Result<Bound> {
        Ok(self.scan(table.0(&self.occasion())?))
    }
}
