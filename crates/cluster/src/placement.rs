//! Decides where each cell belongs. Every node works this out from the same rows, and then acts
//! only on its own part, so no node leads.

use fanq_postgres::{CellEntry, NodeId};

/// A home among `nodes` for each of `cells`, if there is any node. It evens the counts out to
/// within one, by as few moves as that takes.
pub(crate) fn plan(nodes: &[NodeId], cells: &[CellEntry]) -> Vec<Option<NodeId>> {
    let index = |node: Option<NodeId>| nodes.iter().position(|&it| Some(it) == node);
    let pin = |cell: &CellEntry| index(cell.pinned.filter(|_| cell.pinned != cell.shunned));
    let mut homes: Vec<_> = cells.iter().map(|cell| pin(cell).or(index(cell.owner))).collect();
    let mut loads = vec![0_usize; nodes.len()];
    // A failing cell goes from node to node, and must not push the others around.
    let weight = |cell: &CellEntry| usize::from(cell.problem.is_none() || cell.is_open);
    for (cell, home) in cells.iter().zip(&homes) {
        home.inspect(|&node| loads[node] += weight(cell));
    }

    // The node that failed to open the cell is the last resort.
    let emptiest = |cell: &CellEntry, loads: &[usize]| {
        (0..nodes.len()).min_by_key(|&node| (Some(nodes[node]) == cell.shunned, loads[node]))
    };
    for (cell, home) in cells.iter().zip(&mut homes).filter(|(_, home)| home.is_none()) {
        *home = emptiest(cell, &loads).inspect(|&node| loads[node] += weight(cell));
    }
    // One pass may take from a node that a later pass would have to fill, so the fullest go first.
    for excess in (2..=loads.iter().copied().max().unwrap_or_default()).rev() {
        for (cell, home) in cells.iter().zip(&mut homes) {
            if let Some(from) = home.filter(|&from| loads[from] >= excess)
                && pin(cell).is_none()
                && weight(cell) > 0
                && let Some(to) = emptiest(cell, &loads).filter(|&to| loads[to] + 2 <= loads[from])
            {
                (loads[from], loads[to], *home) = (loads[from] - 1, loads[to] + 1, Some(to));
            }
        }
    }
    homes.into_iter().map(|home| home.map(|node| nodes[node])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A cell is its owner's letter or `-`, then `!` and a pin, or `~` and a shunned node. With
    /// `?` it is failing.
    fn planned(nodes: &str, cells: &str) -> String {
        let id = |letter: &u8| NodeId((*letter).into());
        let cell = |word: &str| {
            let after = |mark| word.split_once(mark).map(|(_, node)| id(&node.as_bytes()[0]));
            let owner = word.as_bytes().first().filter(|it| **it != b'-').map(id);
            let problem = word.contains('?').then(String::new);
            CellEntry {
                owner,
                problem,
                pinned: after('!'),
                shunned: after('~'),
                ..CellEntry::default()
            }
        };
        let nodes: Vec<_> = nodes.as_bytes().iter().map(id).collect();
        let homes = plan(&nodes, &cells.split(' ').map(cell).collect::<Vec<_>>());
        homes.iter().map(|home| home.map_or('-', |node| node.0 as u8 as char)).collect()
    }

    #[test]
    fn cells_spread_evenly_and_move_no_more_than_that_takes() {
        let cases = [
            ("", "a -", "--"),
            ("abc", "c", "c"),
            ("abc", "- - - -", "abca"),
            ("abc", "a a a", "bca"),
            ("abc", "a a b b", "cabb"),
            ("abc", "b b a a a a", "bbccaa"),
            ("ab", "a b c c", "abab"),
            ("ab", "a!b b", "ba"),
            ("ab", "a!a a!a a!a", "aaa"),
            ("ab", "a!c", "a"),
            ("ab", "-~a b", "ba"),
            ("ab", "b~a b~a", "bb"),
            ("ab", "-!a~a", "b"),
            ("a", "-~a", "a"),
            ("ab", "a -~b?", "aa"),
            ("ab", "a a? a?", "aaa"),
        ];
        for (nodes, cells, expected) in cases {
            assert_eq!(planned(nodes, cells), expected, "{cells} on {nodes}");
        }
    }

    #[test]
    fn a_plan_that_is_carried_out_is_even_and_final() {
        for owners in 0..5_usize.pow(6) {
            let owner = |cell| ["a", "b", "c", "d", "-"][owners / 5_usize.pow(cell) % 5];
            let homes = planned("abcd", &(0..6).map(owner).collect::<Vec<_>>().join(" "));
            assert!(
                "abcd".chars().all(|it| (1..=2).contains(&homes.matches(it).count())),
                "{homes}"
            );
            let cells: Vec<_> = homes.chars().map(String::from).collect();
            assert_eq!(planned("abcd", &cells.join(" ")), homes);
        }
    }
}
