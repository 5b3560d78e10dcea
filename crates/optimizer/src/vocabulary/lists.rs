//! Lists of any kind.

use super::datum::{AnyList, ItemOfFirst, LikeFirst};
use super::{Datum, Value, Word};

fn list(items: impl Iterator<Item = Datum>) -> Option<LikeFirst> {
    Some(LikeFirst(items.collect::<Vec<_>>().into_datum()))
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!("non-empty LIST", "Whether it has an item.", |_, items: AnyList| -> bool {
            Some(!items.items().is_empty())
        }),
        word!("count-of LIST", "The number of its items.", |_, items: AnyList| -> i64 {
            items.items().len().try_into().ok()
        }),
        word!("first-of LIST", "Its first item.", |_, items: AnyList| -> ItemOfFirst {
            items.items().first().cloned().map(ItemOfFirst)
        }),
        word!("has LIST ITEM", "Whether the item is in the list.", |_, items: AnyList, item: ItemOfFirst| -> bool {
            Some(items.items().contains(&item.0))
        }),
        word!("append LIST MORE", "The items of both.", |_, items: AnyList, more: LikeFirst| -> LikeFirst {
            list(items.items().iter().chain(AnyList(more.0).items()).cloned())
        }),
        word! {
            "without LIST OTHERS",
            "The items that the second list lacks.",
            |_, items: AnyList, others: LikeFirst| -> LikeFirst {
                let others = AnyList(others.0);
                list(items.items().iter().filter(|item| !others.items().contains(item)).cloned())
            }
        },
        word! {
            "same FIRST SECOND",
            "Whether two things of any type are identical.",
            |_, first: Datum, second: LikeFirst| -> bool {
                Some(first == second.0)
            }
        },
    ]
}
