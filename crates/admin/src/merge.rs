//! One page from the pages of several services, which all start at the same position.

use ctxstore_platform::page::BUDGET_BYTES;
use prost::Message;

pub struct Page<T> {
    pub items: Vec<T>,
    pub more: bool,
}

/// The first `size` items by `key`, or fewer if they would not fit a reply.
pub fn merge<T: Message, K: Ord>(pages: Vec<Page<T>>, size: usize, key: impl Fn(&T) -> K) -> Page<T> {
    // Past the end of a page that has more, its service's next item might come first.
    let known_until = pages.iter().filter(|page| page.more).filter_map(|page| page.items.last()).map(&key).min();
    let mut items: Vec<T> = pages.into_iter().flat_map(|page| page.items).collect();
    items.sort_by_cached_key(&key);

    let mut bytes = 0;
    let fits = |item: &&T| {
        let first = bytes == 0;
        bytes += item.encoded_len() + 8;
        (first || bytes <= BUDGET_BYTES) && known_until.as_ref().is_none_or(|until| key(item) <= *until)
    };
    let kept = items.iter().take(size).take_while(fits).count();
    let more = known_until.is_some() || kept < items.len();
    items.truncate(kept);
    Page { items, more }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn paging_gives_each_item_once_and_in_order_however_short_the_pages() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..300 {
            let (count, size) = (rng.random_range(0..60), rng.random_range(1..10));
            let mut services: [Vec<u32>; 3] = Default::default();
            (1..=count).for_each(|item| services[rng.random_range(0..3)].push(item));

            let mut seen = Vec::new();
            loop {
                let after = seen.last().copied().unwrap_or(0);
                let pages = services.iter().map(|all| {
                    let mut rest = all.iter().copied().filter(|&item| item > after);
                    Page {
                        items: rest.by_ref().take(rng.random_range(1..=size)).collect(),
                        more: rest.next().is_some(),
                    }
                });
                let page = merge(pages.collect(), size, |&item| item);
                assert!(page.items.len() <= size && (!page.more || !page.items.is_empty()));
                seen.extend(page.items);
                if !page.more {
                    break;
                }
            }
            assert_eq!(seen, (1..=count).collect::<Vec<_>>());
        }
    }
}
